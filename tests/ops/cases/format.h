// cases.jsonl has a line for each operator, which is one of these:
//
//   {"operator": "aclnnNeg", "from": the Python test, "arguments": {by name, if not null}}
//   {"operator": "aclnnX", "tested_in": a C test, where no Python test makes a small call}
//
// An integer, an integer array and a string are themselves, a real is text for strtod, and another
// array is bytes. Bytes are in hex. A scalar has "type" and "bytes". A tensor has "type", "shape"
// and, where they are not the plain ones, "strides", "format" and "storage". If it is read it has
// "bytes", and if it is written "expected". An expected x allows atol + rtol * |x|, by "within":
// [rtol, atol]. With no "within" it is not compared.
#ifndef BELAY_TESTS_OPS_CASES_FORMAT_H_
#define BELAY_TESTS_OPS_CASES_FORMAT_H_

// Every byte of an output, before the call.
enum { CASE_UNWRITTEN = 0x7b };

#endif  // BELAY_TESTS_OPS_CASES_FORMAT_H_
