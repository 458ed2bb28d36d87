// How an operand of an elementwise kernel moves along the last dimension.
enum access {
  UNIFORM,   // one value for the whole launch
  REPEATED,  // one value for a row
  PACKED,    // dense and aligned
  STRIDED,
  TILED,  // dense along the dimension before
};
