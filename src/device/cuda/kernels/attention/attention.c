// Many queries go through tiles in shared memory, with tensor cores if the operands have one narrow
// type. Few queries, and very wide heads, get a warp for each row and each part of its keys.
#include "device/cuda/kernels/attention/attention.h"

#include <stdio.h>

#include "device/cuda/kernels/describe.h"
#include "kernels/attention/spans.h"

enum {
  WARP = 32,
  WARP_ROWS = 16,  // of one tensor-core product
  MAX_WARPS = 4,
  MAX_THIN_ROWS = 4,
  MAX_TILED_DEPTH = 256,
  WANTED_WARPS = 4096,  // enough for any GPU; the order of the sums must not depend on which
  // From here on, a narrow output's own rounding is as large as that of narrow weights.
  LEAST_KEYS_TO_ROUND = 1024,
  STATIC_SHARED_BYTES = 1024,
  BAND_HEADS = 16,
};

enum { QUERY_GRADIENT, KEY_SUMS, VALUE_SUMS, SCORE_GRADIENT };

typedef struct problem {
  const belay_call *call;
  attention_sizes sizes;  // the rows and keys are those of the whole operands
  int64_t heads;
  aclDataType element;     // of the tiles
  int depth;               // of the tiles: a power of two
  const void *is_unusual;  // a flag on the device, if there is a triangle
  bool reads_triangle;     // the kernel is for the case that the flag is set
} problem;

static int class_of(int64_t size, int least) {
  while (least < size) least *= 2;
  return least;
}

static problem problem_of(const belay_call *call) {
  const belay_view *inputs = call->inputs;
  problem p = {call, attention_sizes_of_operands(call), inputs[0].dims[AXIS_HEAD],
               .element = inputs[0].dtype};
  if (inputs[BELAY_ATTENTION_KEY].dtype != p.element ||
      inputs[BELAY_ATTENTION_VALUE].dtype != p.element ||
      (call->input_count > BELAY_ATTENTION_GRADIENT &&
       inputs[BELAY_ATTENTION_GRADIENT].dtype != p.element))
    p.element = ACL_FLOAT;
  p.depth = class_of(belay_max(p.sizes.depth, p.sizes.value_depth), BELAY_ATTENTION_PADDING);
  return p;
}

// ---- Declarations

static void add_strides(belay_cuda_builder *b, const char *name, const belay_view *view) {
  char strides[32];
  (void)snprintf(strides, sizeof strides, "%s_strides", name);
  belay_cuda_integers(b, strides, view->numel > 0 ? view->strides : (int64_t[4]){0}, 4);
}

// Beside the operand come NAME_strides, and NAME_packs if its rows are made of aligned packs.
static void add_matrix(belay_cuda_builder *b, const char *name, const belay_view *view) {
  const belay_view moved = belay_cuda_on_device(b, view);
  const int64_t count = 16 / belay_dtype_size(view->dtype);
  belay_cuda_operand(b, name, &moved);
  add_strides(b, name, view);
  belay_cuda_write(
      b, "constexpr bool %s_packs = %d;\n", name,
      view->dims[AXIS_ELEMENT] % count == 0 && belay_cuda_rows_are_aligned(&moved, count));
}

// These kernels take long to compile, so they learn whether a minor operand is present, and its
// type, from their arguments.
static void add_pointer(belay_cuda_builder *b, const char *name, const char *type,
                        const belay_view *view) {
  belay_cuda_pointer(b, name, type, view->numel > 0 ? belay_cuda_on_device(b, view).data : NULL);
}

static void add_reals(belay_cuda_builder *b, const char *name, const belay_view *view) {
  char type[32];
  (void)snprintf(type, sizeof type, "%s_type", name);
  add_pointer(b, name, "char", view);
  add_strides(b, name, view);
  belay_cuda_integer(b, type, view->dtype == ACL_FLOAT16 ? 1 : view->dtype == ACL_BF16 ? 2 : 0);
}

static bool has(const problem *p, int input) { return belay_view_present(&p->call->inputs[input]); }

static bool is_masked(const problem *p) {
  return has(p, BELAY_ATTENTION_BIAS) || has(p, BELAY_ATTENTION_MASK) || p->reads_triangle;
}

// What head.cuh needs.
static void begin(belay_cuda_builder *b, const problem *p, const char *name, const char *file) {
  const belay_view *inputs = p->call->inputs;
  const belay_attention_params *params = p->call->params;
  const bool is_paged = has(p, BELAY_ATTENTION_PAGES);
  belay_cuda_begin(b, name, file);
  belay_cuda_constant(b, "IS_MASKED", is_masked(p));
  belay_cuda_constant(b, "DROPS", has(p, BELAY_ATTENTION_KEEP));
  belay_cuda_constant(b, "READS_TRIANGLE", p->reads_triangle);
  belay_cuda_constant(b, "HAS_LENGTHS",
                      has(p, BELAY_ATTENTION_QUERY_LENGTHS) || has(p, BELAY_ATTENTION_KEY_LENGTHS));
  belay_cuda_constant(b, "IS_PAGED", is_paged);
  add_reals(b, "bias", &inputs[BELAY_ATTENTION_BIAS]);
  add_pointer(b, "mask", "const uint8_t", &inputs[BELAY_ATTENTION_MASK]);
  add_strides(b, "mask", &inputs[BELAY_ATTENTION_MASK]);
  add_pointer(b, "triangle", "const uint8_t", &inputs[BELAY_ATTENTION_TRIANGLE]);
  belay_cuda_pointer(b, "is_unusual", "const uint32_t", p->is_unusual);
  add_pointer(b, "query_lengths", "const int64_t", &inputs[BELAY_ATTENTION_QUERY_LENGTHS]);
  add_pointer(b, "key_lengths", "const int64_t", &inputs[BELAY_ATTENTION_KEY_LENGTHS]);
  belay_cuda_integer(b, "query_length_count", inputs[BELAY_ATTENTION_QUERY_LENGTHS].numel);
  belay_cuda_integer(b, "key_length_count", inputs[BELAY_ATTENTION_KEY_LENGTHS].numel);
  belay_cuda_integer(b, "key_room", p->sizes.keys);
  belay_cuda_integer(b, "packed", params->packed);
  add_pointer(b, "pages", "const int32_t", &inputs[BELAY_ATTENTION_PAGES]);
  belay_cuda_integer(b, "page_count", is_paged ? inputs[BELAY_ATTENTION_PAGES].dims[1] : 0);
  belay_cuda_divider(b, "page_keys", is_paged ? inputs[BELAY_ATTENTION_KEY].dims[AXIS_TOKEN] : 1);
  add_pointer(b, "keep", "const uint8_t", &inputs[BELAY_ATTENTION_KEEP]);
  belay_cuda_integers(b, "query_dims", inputs[BELAY_ATTENTION_QUERY].dims, 4);
  belay_cuda_integers(b, "value_dims", inputs[BELAY_ATTENTION_VALUE].dims, 4);
  belay_cuda_divider(b, "group", p->sizes.group);
  belay_cuda_integer(b, "before", params->before);
  belay_cuda_integer(b, "after", params->after);
  belay_cuda_integer(b, "ends_align", params->ends_align);
  belay_cuda_float(b, "scale", params->scale);
  belay_cuda_float(b, "bias_scale", params->bias_scale);
  belay_cuda_float(b, "keep_scale", params->keep_scale);
}

static void add_factors(belay_cuda_builder *b, const problem *p) {
  add_matrix(b, "query", &p->call->inputs[BELAY_ATTENTION_QUERY]);
  add_matrix(b, "key", &p->call->inputs[BELAY_ATTENTION_KEY]);
  add_matrix(b, "value", &p->call->inputs[BELAY_ATTENTION_VALUE]);
}

static void add_results(belay_cuda_builder *b, const belay_view *views) {
  add_matrix(b, "out", &views[0]);
  add_reals(b, "largest", &views[1]);
  add_reals(b, "sum", &views[2]);
}

// ---- What comes first

static belay_status explain_page(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  return attention_fail_page(values[0], values[1], values[2], values[3]);
}

static void check_pages(belay_cuda_builder *b, const problem *p) {
  const int64_t *table = p->call->inputs[BELAY_ATTENTION_PAGES].dims;
  begin(b, p, "attention_pages", "device/cuda/kernels/attention/check_pages.cuh");
  belay_cuda_may_fault(b, explain_page);
  belay_cuda_launch_items(b, belay_min(table[0], p->sizes.sequences) * table[1]);
}

// Looks at a corner that holds whatever a query could read, with any lengths.
static void inspect_triangle(belay_cuda_builder *b, problem *p) {
  const belay_attention_params *params = p->call->params;
  const belay_view triangle = belay_cuda_on_device(b, &p->call->inputs[BELAY_ATTENTION_TRIANGLE]);
  const int width = belay_cuda_rows_are_aligned(&triangle, 16) ? 16 : 1;
  const int64_t reach = p->sizes.rows + p->sizes.keys + belay_max(params->after, -params->after);
  const int64_t size = belay_min(belay_round_up(reach, 16), ATTENTION_TRIANGLE);
  void *flag = belay_cuda_scratch(b, sizeof(uint32_t));
  belay_cuda_clear(b, flag, sizeof(uint32_t));
  belay_cuda_begin(b, "attention_triangle", "device/cuda/kernels/attention/triangle.cuh");
  belay_cuda_constant(b, "WIDTH", width);
  belay_cuda_pointer(b, "triangle", "const uint8_t", triangle.data);
  belay_cuda_pointer(b, "is_unusual", "uint32_t", flag);
  belay_cuda_integer(b, "size", size);
  belay_cuda_launch_items(b, size * size / width);
  p->is_unusual = flag;
}

static void prepare(belay_cuda_builder *b, problem *p) {
  const belay_attention_params *params = p->call->params;
  if (p->sizes.is_extended || has(p, BELAY_ATTENTION_KEY_TAIL) || has(p, BELAY_ATTENTION_PREFIX) ||
      params->window_of != BELAY_WINDOW_OF_ALL || (params->packed && has(p, BELAY_ATTENTION_KEEP)))
    belay_cuda_decline(b);
  if (has(p, BELAY_ATTENTION_TRIANGLE)) inspect_triangle(b, p);
  if (has(p, BELAY_ATTENTION_PAGES)) check_pages(b, p);
}

// ---- Few queries

static void launch_warps(belay_cuda_builder *b, const int64_t *items, int32_t rank) {
  const int64_t count = belay_dims_product(items, rank);
  belay_cuda_shape(b, "items", items, rank);
  belay_cuda_integer(b, "item_count", count);
  belay_cuda_launch(b, (belay_cuda_grid){{belay_ceil_div(count, MAX_WARPS)}, MAX_WARPS * WARP, 0});
}

static void lower_thin(belay_cuda_builder *b, const problem *p) {
  const attention_sizes *sizes = &p->sizes;
  const int64_t rows = sizes->sequences * p->heads * sizes->rows;
  const int64_t rounds = belay_max(1, belay_ceil_div(sizes->keys, WARP));
  const int64_t part_rounds = belay_ceil_div(rounds, belay_max(1, WANTED_WARPS / rows));
  const int64_t items[] = {sizes->sequences, p->heads, sizes->rows,
                           belay_ceil_div(rounds, part_rounds)};
  // Each part leaves its output, its largest score and its sum.
  const void *partials = belay_cuda_scratch(b, rows * items[3] * (sizes->value_depth + 2) * 4);

  begin(b, p, "attention_thin", "device/cuda/kernels/attention/thin.cuh");
  add_factors(b, p);
  belay_cuda_constant(b, "VALUE_DEPTH", class_of(sizes->value_depth, 128));
  belay_cuda_integer(b, "part_keys", part_rounds * WARP);
  belay_cuda_pointer(b, "partials", "float", partials);
  launch_warps(b, items, 4);

  begin(b, p, "attention_join", "device/cuda/kernels/attention/join.cuh");
  add_results(b, p->call->outputs);
  belay_cuda_integer(b, "parts", items[3]);
  belay_cuda_pointer(b, "partials", "const float", partials);
  launch_warps(b, items, 3);
}

// ---- Tiles

// A block keeps `own_tiles` tiles of its own rows, and two of the rows that pass under them.
typedef struct tiling {
  int slabs;  // of WARP_ROWS rows, for each warp
  int own_tiles;
  int warps;
  int columns;
} tiling;

static int64_t block_rows(tiling t) { return (int64_t)t.warps * t.slabs * WARP_ROWS; }

static int64_t shared_bytes(const problem *p, tiling t) {
  const int64_t pitch_bytes = p->depth * belay_dtype_size(p->element) + 16;
  return (t.own_tiles * block_rows(t) + 2 * (int64_t)t.columns) * pitch_bytes;
}

static tiling fit(belay_cuda_builder *b, const problem *p, int slabs, int own_tiles) {
  // The backward kernels hold two products of scores, and so take half as many columns.
  const bool is_lean = p->element != ACL_FLOAT && p->depth <= 128 && own_tiles == 1;
  tiling t = {slabs, own_tiles, MAX_WARPS, is_lean ? 64 : 32};
  const int64_t limit_bytes = belay_cuda_target(b)->shared_bytes - STATIC_SHARED_BYTES;
  while (t.warps > 1 && shared_bytes(p, t) > limit_bytes) t.warps /= 2;
  if (shared_bytes(p, t) > limit_bytes) belay_cuda_decline(b);
  return t;
}

// `terms` is the number of narrow parts in which a weight enters a tensor core.
static void launch_tiles(belay_cuda_builder *b, const problem *p, tiling t, bool rounds_weights,
                         const int64_t items[3]) {
  add_factors(b, p);
  belay_cuda_type(b, "element", p->element);
  belay_cuda_constant(b, "DEPTH", p->depth);
  belay_cuda_constant(b, "WARPS", t.warps);
  belay_cuda_constant(b, "SLABS", t.slabs);
  belay_cuda_constant(b, "COLUMNS", t.columns);
  belay_cuda_constant(b, "TERMS", rounds_weights ? 1 : p->element == ACL_BF16 ? 3 : 2);
  belay_cuda_shape(b, "items", items, 3);
  belay_cuda_launch(
      b, (belay_cuda_grid){
             {belay_dims_product(items, 3)}, t.warps * WARP, (int32_t)shared_bytes(p, t)});
}

static bool rounds_weights(const problem *p, const belay_view *result) {
  return result->dtype == p->element && p->element != ACL_FLOAT &&
         p->sizes.keys >= LEAST_KEYS_TO_ROUND;
}

static void lower_tiles(belay_cuda_builder *b, const problem *p) {
  const belay_call *call = p->call;
  const attention_sizes *sizes = &p->sizes;
  // Two slabs halve the reads of shared memory, and leave no registers for a bias.
  const bool rounds = rounds_weights(p, &call->outputs[0]);
  const bool is_plain = !is_masked(p) && !has(p, BELAY_ATTENTION_KEEP);
  const tiling t = fit(b, p, rounds && is_plain && p->depth <= 128 ? 2 : 1, 1);
  begin(b, p, "attention", "device/cuda/kernels/attention/forward.cuh");
  add_results(b, call->outputs);
  belay_cuda_divider(b, "heads", p->heads);
  belay_cuda_integer(b, "sequences", sizes->sequences);
  // Under a causal mask late queries cost the most, and one that starts last leaves the GPU idle.
  // So they go first in each band of heads, which is narrow enough for blocks to share cached keys.
  const int64_t heads = sizes->sequences * p->heads;
  const int64_t bands = belay_ceil_div(heads, BAND_HEADS);
  launch_tiles(
      b, p, t, rounds,
      (int64_t[]){bands, belay_ceil_div(sizes->rows, block_rows(t)), belay_ceil_div(heads, bands)});
}

// One kernel owns queries and the other keys, so no sum needs an atomic.
static void lower_gradients(belay_cuda_builder *b, const problem *p) {
  const belay_call *call = p->call;
  const attention_sizes *sizes = &p->sizes;
  const tiling t = fit(b, p, 1, 2);
  const belay_view *outputs = call->outputs;
  const bool rounds = rounds_weights(p, &outputs[QUERY_GRADIENT]);
  const void *means = belay_cuda_scratch(b, sizes->sequences * p->heads * sizes->rows * 4);

  begin(b, p, "attention_queries", "device/cuda/kernels/attention/backward_queries.cuh");
  add_results(b, call->inputs + BELAY_ATTENTION_OUTPUT);
  add_matrix(b, "gradient", &call->inputs[BELAY_ATTENTION_GRADIENT]);
  add_matrix(b, "query_gradient", &outputs[QUERY_GRADIENT]);
  add_reals(b, "score_gradient", &outputs[SCORE_GRADIENT]);
  belay_cuda_pointer(b, "means", "float", means);
  launch_tiles(b, p, t, rounds,
               (int64_t[]){sizes->sequences, p->heads, belay_ceil_div(sizes->rows, block_rows(t))});

  // The tiles are at least as deep as the padded sums, so all of those are written.
  const int64_t parts = outputs[KEY_SUMS].dims[2];
  begin(b, p, "attention_keys", "device/cuda/kernels/attention/backward_keys.cuh");
  add_results(b, call->inputs + BELAY_ATTENTION_OUTPUT);
  add_matrix(b, "gradient", &call->inputs[BELAY_ATTENTION_GRADIENT]);
  belay_cuda_pointer(b, "means", "const float", means);
  belay_cuda_operand(b, "key_sums", &outputs[KEY_SUMS]);
  belay_cuda_operand(b, "value_sums", &outputs[VALUE_SUMS]);
  belay_cuda_integer(b, "key_pitch", outputs[KEY_SUMS].dims[4]);
  belay_cuda_integer(b, "value_pitch", outputs[VALUE_SUMS].dims[4]);
  belay_cuda_divider(b, "parts", parts);
  launch_tiles(b, p, t, rounds,
               (int64_t[]){sizes->sequences, sizes->key_heads * parts,
                           belay_ceil_div(sizes->keys, block_rows(t))});
}

// Reading a triangle would take registers that the usual one needs, so that case has its own
// kernels.
static void lower_for_each_triangle(belay_cuda_builder *b, problem *p,
                                    void (*lower)(belay_cuda_builder *b, const problem *p)) {
  lower(b, p);
  p->reads_triangle = has(p, BELAY_ATTENTION_TRIANGLE);
  if (p->reads_triangle) lower(b, p);
}

void belay_cuda_lower_attention(belay_cuda_builder *b, const belay_call *call) {
  problem p = problem_of(call);
  if (p.sizes.sequences * p.heads * p.sizes.rows == 0) return;
  prepare(b, &p);
  if (p.sizes.rows > MAX_THIN_ROWS && p.depth <= MAX_TILED_DEPTH) {
    lower_for_each_triangle(b, &p, lower_tiles);
    return;
  }
  p.reads_triangle = has(&p, BELAY_ATTENTION_TRIANGLE);
  lower_thin(b, &p);
}

void belay_cuda_lower_attention_backward(belay_cuda_builder *b, const belay_call *call) {
  problem p = problem_of(call);
  if (p.depth > MAX_TILED_DEPTH || has(&p, BELAY_ATTENTION_QUERY_LENGTHS)) belay_cuda_decline(b);
  prepare(b, &p);
  lower_for_each_triangle(b, &p, lower_gradients);
}
