// A rule refuses if hardware was seen to, or if op-plugin's pages state a hard limit that no client
// or test passes. Where pages disagree, or the result is only wrong, it is a finding.
#include "ops/attention/chip_rules.h"

#include <inttypes.h>
#include <string.h>

#include "base/chip.h"

#define DOCS "op-plugin's docs"
#define VLLM "report vllm-project/vllm-ascend#"

// Returns from the enclosing function if `broken` holds and the current chip refuses that.
#define REFUSE_IF(broken, rule, ...) \
  BELAY_TRY((broken) ? belay_chip_refuse((rule), __VA_ARGS__) : BELAY_OK)

static belay_chip_rule refused(int32_t code, const char *source) {
  return (belay_chip_rule){.strong = BELAY_ON_A2_A3, .code = code, .source = source};
}

// A chip checks shapes as it cuts the work into tiles. Training reports that as a missing executor.
enum { TILING_FAILED = 561002, TRAINING_TILING_FAILED = 561103 };

static belay_chip_rule untiled(const char *source) { return refused(TILING_FAILED, source); }

static belay_chip_rule doubted(const char *source) {
  return (belay_chip_rule){.weak = BELAY_ON_A2_A3, .source = source};
}

static belay_chip_rule miscomputed(const char *source) {
  return (belay_chip_rule){.weak = BELAY_ON_A2_A3, .source = source, .is_silent = true};
}

static belay_status at_most(belay_chip_rule rule, const char *what, int64_t value, int64_t most) {
  REFUSE_IF(value > most, rule, "%s is %" PRId64 ", but must be at most %" PRId64, what, value,
            most);
  return BELAY_OK;
}

static belay_status same_types(belay_chip_rule rule, belay_tensors tensors) {
  const belay_tensor *model = tensors.items[0];
  for (int64_t i = 1; i < tensors.count; ++i) {
    const belay_tensor *x = tensors.items[i];
    REFUSE_IF(x && x->dtype != model->dtype, rule, "%s has type %s, but must have that of %s, %s",
              x->name, belay_dtype_name(x->dtype), model->name, belay_dtype_name(model->dtype));
  }
  return BELAY_OK;
}

static bool has_shape(const belay_tensor *x, const belay_shape *shape) {
  return belay_shape_equal(&x->shape, shape);
}

belay_status belay_attention_judge_size(const char *what, int64_t size, int64_t least, int64_t most,
                                        int64_t step) {
  REFUSE_IF(size < least || size > most || (size - least) % step != 0, doubted(DOCS),
            "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64 " in steps of %" PRId64,
            what, size, least, most, step);
  return BELAY_OK;
}

// ---- Training

static belay_status judge_training_mask(const belay_attention *a,
                                        const belay_attention_operands *o) {
  const belay_tensor *mask = o->form.mask;
  REFUSE_IF(a->mask && a->mask->dtype == ACL_INT8, doubted(DOCS),
            "attenMask has type int8, but must have bool or uint8");
  if (!mask) return BELAY_OK;
  if (belay_sparse_mode_has_triangle(a->sparse_mode))
    return belay_chip_refuse(doubted(DOCS),
                             "attenMask has shape %s, but sparseMode %" PRId64 " needs [%d, 2048]",
                             belay_shape_text(&mask->shape).text, a->sparse_mode,
                             a->sparse_mode == BELAY_SPARSE_PREFIX ? 3072 : 2048);
  const bool fits = o->form.packed
                        ? mask->shape.rank == 2
                        : has_shape(mask, BELAY_SHAPE(o->batch, o->heads, o->queries, o->keys)) ||
                              has_shape(mask, BELAY_SHAPE(o->batch, 1, o->queries, o->keys)) ||
                              has_shape(mask, BELAY_SHAPE(1, 1, o->queries, o->keys)) ||
                              has_shape(mask, BELAY_SHAPE(o->queries, o->keys));
  REFUSE_IF(!fits, refused(TRAINING_TILING_FAILED, VLLM "6573"),
            "attenMask has shape %s, but must have [Sq, Skv]%s, where [B, N, Sq, Skv] is %s",
            belay_shape_text(&mask->shape).text,
            o->form.packed ? "" : ", [1, 1, Sq, Skv], [B, 1, Sq, Skv] or [B, N, Sq, Skv]",
            belay_shape_text(BELAY_SHAPE(o->batch, o->heads, o->queries, o->keys)).text);
  return BELAY_OK;
}

static belay_status judge_training(const belay_attention *a, const belay_attention_operands *o) {
  static const char layouts[] = " BSH SBH BSND BNSD TND ";
  const char *known = strstr(layouts, a->layout);
  REFUSE_IF(!known || known[-1] != ' ' || known[strlen(a->layout)] != ' ', refused(0, DOCS),
            "inputLayout is \"%s\", but must be BSH, SBH, BSND, BNSD or TND", a->layout);
  BELAY_TRY(
      same_types(refused(0, "the manual"), BELAY_TENSORS(a->query, a->key, a->value, a->bias)));
  BELAY_TRY(at_most(refused(0, DOCS), "the head size of query", o->depth, 768));
  BELAY_TRY(at_most(refused(0, DOCS), "the head size of value", o->value_depth, o->depth));
  // The page says 256, but torch-npu itself sends up to this many.
  BELAY_TRY(at_most(doubted(DOCS), "headNum", o->heads, 2048));
  BELAY_TRY(at_most(doubted(DOCS), "the number of queries", o->queries, 1 << 20));
  BELAY_TRY(at_most(doubted(DOCS), "the number of keys", o->keys, 1 << 20));
  BELAY_TRY(at_most(doubted(DOCS), "the number of sequences", o->sequences,
                    o->form.packed ? 2048 : 2 << 20));
  REFUSE_IF(a->precision < 0 || a->precision > 2, doubted(DOCS),
            "innerPrecise is %" PRId64 ", but must be 0, 1 or 2", a->precision);
  REFUSE_IF(o->form.packed && a->sparse_mode == BELAY_SPARSE_PREFIX_MASK, refused(0, DOCS),
            "sparseMode is 5, but packed sequences take a prefix only with 6");
  REFUSE_IF(a->bias && !o->form.has_short_bias &&
                !has_shape(a->bias, BELAY_SHAPE(o->batch, o->heads, o->queries, o->keys)) &&
                !has_shape(a->bias, BELAY_SHAPE(o->batch, o->heads, 1, o->keys)) &&
                !has_shape(a->bias, BELAY_SHAPE(1, o->heads, o->queries, o->keys)),
            doubted(DOCS),
            "pseShift has shape %s, but must have [B, N, Sq, Skv], [B, N, 1, Skv] or "
            "[1, N, Sq, Skv]",
            belay_shape_text(&a->bias->shape).text);
  return judge_training_mask(a, o);
}

// ---- Inference

static belay_status judge_heads(const belay_attention *a, const belay_attention_operands *o) {
  const int64_t depth = o->depth;
  REFUSE_IF(a->key_heads == 0 && o->key_heads != o->heads, untiled(DOCS),
            "numKeyValueHeads is 0, which stands for the %" PRId64
            " of numHeads, but key has %" PRId64 " heads",
            o->heads, o->key_heads);
  BELAY_TRY(at_most(untiled(DOCS), "numHeads", o->heads, 256));
  BELAY_TRY(at_most(doubted(DOCS), "numHeads / numKeyValueHeads", o->heads / o->key_heads,
                    a->query_rope ? 128 : 64));
  // llama.cpp's tests go to 576.
  if (depth != 576) BELAY_TRY(at_most(untiled(DOCS), "the head size of query", depth, 512));
  if (a->query_rope) {
    const int64_t tail = o->inputs[BELAY_ATTENTION_QUERY]->shape.dims[AXIS_ELEMENT] - depth;
    REFUSE_IF((depth != 128 && depth != 512) || tail != 64, doubted(DOCS),
              "query and queryRope have head sizes %" PRId64 " and %" PRId64
              ", but must have 128 or 512, and 64",
              depth, tail);
  } else if (o->form.packed) {
    const bool is_known = depth == 64 || depth == 128 || depth == 192;
    REFUSE_IF(!(is_known && o->value_depth == depth) && !(depth == 192 && o->value_depth == 128),
              untiled(VLLM "9632"),
              "query and value have head sizes %" PRId64 " and %" PRId64
              ", but in the layout %s "
              "must both have 64, 128 or 192, or have 192 and 128",
              depth, o->value_depth, a->layout);
  } else {
    REFUSE_IF(a->kind == BELAY_FUSED_ATTENTION && depth % 16 != 0,
              doubted("report ggml-org/llama.cpp#15561"),
              "query has head size %" PRId64 ", but must have a multiple of 16", depth);
    REFUSE_IF(o->value_depth != depth, doubted(DOCS),
              "value has head size %" PRId64 ", but must have that of key, %" PRId64,
              o->value_depth, depth);
  }
  return BELAY_OK;
}

static belay_status judge_pages(const belay_attention *a, const belay_attention_operands *o) {
  const bool is_flexible = o->form.packed || (a->query_rope && o->depth == 512);
  const int64_t step = is_flexible || o->form.one_query ? 16 : 128;
  const int64_t most = is_flexible ? 1024 : 512;
  REFUSE_IF(a->page_keys % step != 0 || a->page_keys > most, untiled(DOCS),
            "blockSize is %" PRId64 ", but for this query must be a multiple of %" PRId64
            " up to %" PRId64,
            a->page_keys, step, most);
  if (a->key->shape.rank == 3)
    BELAY_TRY(at_most(untiled(DOCS), "the last dimension of key", a->key->shape.dims[2], 65535));
  REFUSE_IF(a->key->shape.rank == 4 && strncmp(a->layout, "BS", 2) == 0 && !a->query_rope,
            doubted(DOCS),
            "key has shape %s, but with the layout %s must have [blocks, blockSize, heads * size]",
            belay_shape_text(&a->key->shape).text, a->layout);
  if (!o->form.one_query) return BELAY_OK;

  const belay_tensor *mask = o->form.mask;
  REFUSE_IF(
      mask && a->kind == BELAY_FUSED_ATTENTION && mask->shape.rank == 2 && mask->shape.dims[0] == 1,
      untiled(VLLM "15503"),
      "attenMask has shape %s, but with blockTable and one query must have [B, 1, 1, Skv]",
      belay_shape_text(&mask->shape).text);
  const belay_tensor *const by_key[] = {mask, a->bias};
  for (size_t i = 0; i < BELAY_COUNT_OF(by_key); ++i)
    REFUSE_IF(by_key[i] && by_key[i]->shape.rank > 0 && belay_tensor_dim(by_key[i], -1) < o->keys,
              doubted(DOCS), "%s has shape %s, but must cover the %" PRId64 " keys of blockTable",
              by_key[i]->name, belay_shape_text(&by_key[i]->shape).text, o->keys);
  return BELAY_OK;
}

static belay_status judge_inference_mask(const belay_attention *a,
                                         const belay_attention_operands *o) {
  const belay_tensor *mask = o->form.mask;
  const bool is_step = o->form.one_query || (o->form.packed && o->queries == o->sequences);
  if (!is_step && belay_sparse_mode_has_triangle(a->sparse_mode)) {
    REFUSE_IF(!a->mask, untiled("report vllm-project/vllm#8054"),
              "attenMask is null, but sparseMode %" PRId64 " needs a triangle of [2048, 2048]",
              a->sparse_mode);
    REFUSE_IF(mask, untiled(DOCS),
              "attenMask has shape %s, but sparseMode %" PRId64 " needs [2048, 2048]",
              belay_shape_text(&mask->shape).text, a->sparse_mode);
    return BELAY_OK;
  }
  REFUSE_IF(!is_step && !mask && a->sparse_mode == BELAY_SPARSE_MASK &&
                a->kind != BELAY_INCREMENTAL_ATTENTION,
            doubted(DOCS), "attenMask is null, but sparseMode 1 needs one");
  if (!mask || mask->shape.rank < 2 || o->form.packed) return BELAY_OK;
  const bool is_by_batch = mask->shape.rank == 2 && o->form.one_query;
  REFUSE_IF((mask->shape.rank == 4 && mask->shape.dims[1] != 1) ||
                belay_tensor_dim(mask, -2) < (is_by_batch ? o->batch : o->queries) ||
                (!a->pages && belay_tensor_dim(mask, -1) < o->keys),
            doubted(DOCS),
            "attenMask has shape %s, but must be the same for all heads, and have a byte for each "
            "query and key",
            belay_shape_text(&mask->shape).text);
  return BELAY_OK;
}

static belay_status judge_bias(const belay_attention *a, const belay_attention_operands *o) {
  const belay_shape *shape = &a->bias->shape;
  BELAY_TRY(same_types(doubted(DOCS), BELAY_TENSORS(a->query, a->bias)));
  REFUSE_IF(shape->rank != 4 || shape->dims[1] != o->heads || shape->dims[2] < o->queries,
            a->pages && o->form.one_query ? miscomputed(VLLM "15503") : doubted(DOCS),
            "pseShift has shape %s, but must have [B or 1, N, Sq, Skv] for a right result, where N "
            "is %" PRId64 " and Sq is %" PRId64,
            belay_shape_text(shape).text, o->heads, o->queries);
  return BELAY_OK;
}

static belay_status judge_310p(const belay_attention *a, const belay_attention_operands *o) {
  const belay_chip_rule rule = {.weak = BELAY_ON_310P, .accepting = BELAY_ON_A2_A3, .source = DOCS};
  REFUSE_IF(a->bias, rule, "pseShift is given, but must be null");
  if (a->kind != BELAY_PROMPT_ATTENTION) return BELAY_OK;
  REFUSE_IF(a->query_lengths || a->key_lengths, rule, "lengths are given, but must be null");
  REFUSE_IF(a->sparse_mode != 0, rule, "sparseMode is %" PRId64 ", but must be 0", a->sparse_mode);
  REFUSE_IF(o->key_heads != o->heads, rule,
            "key has %" PRId64 " heads, but must have the %" PRId64 " of query", o->key_heads,
            o->heads);
  return BELAY_OK;
}

static belay_status judge_quantized(const belay_attention *a, const belay_attention_operands *o) {
  BELAY_TRY(same_types(refused(0, DOCS), BELAY_TENSORS(a->key, a->value)));
  if (!belay_dtype_in(a->query->dtype, BELAY_FLOATS)) {
    REFUSE_IF(o->form.one_query && !a->query_rope, doubted(DOCS),
              "query has type %s, but one query must be a float",
              belay_dtype_name(a->query->dtype));
    return BELAY_OK;
  }
  const belay_cache_levels key = a->key_levels;
  const belay_cache_levels value = a->value_levels;
  REFUSE_IF(key.mode != value.mode &&
                !(key.mode == BELAY_SCALE_BY_CHANNEL && value.mode == BELAY_SCALE_BY_TOKEN),
            untiled(DOCS),
            "the key's and the value's scales have the modes %" PRId64 " and %" PRId64
            ", but must have one, or 0 and 1",
            key.mode, value.mode);
  REFUSE_IF(!key.offset != !value.offset, untiled(DOCS),
            "only one of the key and the value has an offset, but both or neither must");
  BELAY_TRY(at_most(
      untiled(DOCS), "the mode of the key's scale", key.mode,
      o->queries > 1 && !o->form.packed ? BELAY_SCALE_BY_TOKEN : BELAY_SCALE_BY_HEAD_AND_SLOT));
  REFUSE_IF(a->query_rope, doubted(DOCS), "key is quantized, but with queryRope query must be too");
  REFUSE_IF(a->key->dtype != ACL_INT8 && (a->pages || a->out_scale || a->key_padding),
            doubted(DOCS),
            "key holds int4, but that takes no blockTable, quantScale2 or kvPaddingSize");
  return BELAY_OK;
}

static belay_status judge_inference(const belay_attention *a, const belay_attention_operands *o) {
  if (a->kind != BELAY_FUSED_ATTENTION) BELAY_TRY(judge_310p(a, o));
  BELAY_TRY(belay_dtype_in(a->key->dtype, BELAY_FLOATS)
                ? same_types(refused(0, DOCS),
                             BELAY_TENSORS(a->query, a->key, a->value, a->query_rope, a->key_rope))
                : judge_quantized(a, o));
  REFUSE_IF(o->form.tree && !a->query_rope && a->key->shape.rank != 5, doubted(DOCS),
            "sparseMode is 9, but that needs queryRope or a quantized cache in runs");
  REFUSE_IF(strncmp(a->layout, "SBH", 3) == 0 || strncmp(a->layout, "NBSD", 4) == 0, untiled(DOCS),
            "inputLayout is \"%s\", but the query must be BSH, BSND, BNSD, NSD, TND or NTD",
            a->layout);
  BELAY_TRY(judge_heads(a, o));
  BELAY_TRY(at_most(doubted(DOCS), "the number of sequences", o->sequences,
                    o->form.packed ? 4096 : 65536));
  const bool is_decoding = o->form.one_query && a->kind != BELAY_PROMPT_ATTENTION;
  REFUSE_IF(a->precision < 0 || a->precision > (is_decoding ? 1 : 3),
            untiled(is_decoding ? "report ggml-org/llama.cpp#13627" : DOCS),
            "innerPrecise is %" PRId64 ", but must be %s", a->precision,
            is_decoding ? "0 or 1 for one query" : "from 0 to 3");
  REFUSE_IF(a->sink && (!o->form.packed || o->value_depth > 128), doubted(DOCS),
            "learnableSink is given, but needs packed sequences and value heads of at most 128");
  if (a->pages) BELAY_TRY(judge_pages(a, o));
  if (a->bias) BELAY_TRY(judge_bias(a, o));
  return judge_inference_mask(a, o);
}

belay_status belay_attention_judge(const belay_attention *attention,
                                   const belay_attention_operands *operands) {
  if (attention->kind == BELAY_SPARSE_ATTENTION) return BELAY_OK;
  return attention->kind == BELAY_TRAINING_ATTENTION ? judge_training(attention, operands)
                                                     : judge_inference(attention, operands);
}

belay_status belay_attention_judge_count(const belay_attention *attention, const char *clause) {
  REFUSE_IF(belay_attention_kind_infers(attention->kind), untiled(VLLM "8107"), "%s", clause);
  return BELAY_OK;
}

belay_status belay_attention_judge_totals(const belay_attention *attention, belay_ints totals,
                                          int64_t tokens) {
  const int64_t last = totals.values[totals.count - 1];
  REFUSE_IF(belay_attention_kind_infers(attention->kind) && last != tokens, untiled(VLLM "6524"),
            "%s ends at %" PRId64 ", but its running totals must reach the %" PRId64
            " tokens that there are",
            totals.name, last, tokens);
  return BELAY_OK;
}

belay_status belay_attention_judge_longest(const belay_attention *attention,
                                           const belay_attention_form *form, int64_t keys) {
  const belay_tensor *mask = form->mask;
  REFUSE_IF(attention->kind == BELAY_FUSED_ATTENTION && attention->pages && form->one_query &&
                keys > 512 && mask &&
                has_shape(mask, BELAY_SHAPE(1, 1, 1, belay_tensor_dim(mask, -1))),
            miscomputed(VLLM "15503"),
            "attenMask has shape %s and a sequence has %" PRId64
            " keys, but with blockTable and one query such a mask is wrong past key 512",
            belay_shape_text(&mask->shape).text, keys);
  return BELAY_OK;
}

// ---- Rotary embedding

belay_status belay_rotary_judge(const belay_tensor *x, belay_rotation rotation) {
  BELAY_TRY(same_types(doubted("torch-npu, which casts them"),
                       BELAY_TENSORS(x, rotation.cos, rotation.sin)));
  REFUSE_IF(x->shape.rank != 3 && x->shape.rank != 4, doubted(DOCS),
            "%s has shape %s, but must have rank 3 or 4", x->name,
            belay_shape_text(&x->shape).text);
  // The page says below 896, and llama.cpp goes up to it.
  return x->shape.rank == 0 ? BELAY_OK
                            : at_most(doubted(DOCS), "the head size", belay_tensor_dim(x, -1), 896);
}

belay_status belay_rotary_judge_table(const belay_tensor *table, int64_t head_size,
                                      belay_tensors inputs) {
  for (int64_t i = 0; i < inputs.count; ++i)
    BELAY_TRY(same_types(refused(0, DOCS), BELAY_TENSORS(table, inputs.items[i])));
  const int64_t step = 64 / belay_dtype_size(table->dtype);
  BELAY_TRY(belay_attention_judge_size("headSize", head_size, step, head_size, step));
  return belay_attention_judge_size("the length of a row of the table", table->shape.dims[1], step,
                                    head_size, step);
}

// The chip holds all heads of a token in its unified buffer. What else it keeps there is an
// estimate: two copies each of the input and the output, and one to work on, with bfloat16 widened.
static belay_status judge_room(const belay_tensor *query, const belay_tensor *key) {
  const double heads = (double)belay_tensor_dim(query, -2) + (double)belay_tensor_dim(key, -2);
  const double elements = heads * (double)belay_tensor_dim(query, -1);
  const double room_bytes = (double)belay_chip_facts[BELAY_FACT_UB_BYTES].values[BELAY_CHIP_A3];
  const bool cannot_fit = elements * (double)belay_dtype_size(query->dtype) > room_bytes;
  REFUSE_IF(elements * 5 * (query->dtype == ACL_FLOAT16 ? 2 : 4) > room_bytes,
            cannot_fit ? untiled(VLLM "3702") : doubted(VLLM "3702"),
            "%s and %s have %.0f heads together, but those of a token must fit the unified buffer",
            query->name, key->name, heads);
  return BELAY_OK;
}

belay_status belay_rotary_judge_pair(const belay_tensor *query, const belay_tensor *key,
                                     belay_rotation rotation, int64_t layout) {
  enum { BSND = 1, TND = 4 };
  const belay_tensors all = BELAY_TENSORS(query, key, rotation.cos, rotation.sin);
  BELAY_TRY(same_types(refused(0, DOCS), all));
  REFUSE_IF(layout != BSND && layout != TND, doubted(DOCS),
            "layout is %" PRId64 ", but must be 1 (BSND) or 4 (TND)", layout);
  REFUSE_IF(rotation.mode != 0, doubted(DOCS), "rotaryMode is not half, but must be");
  const int64_t rank = layout == TND ? 3 : 4;
  for (int64_t i = 0; i < all.count; ++i) {
    const belay_tensor *x = all.items[i];
    const belay_text shape = belay_shape_text(&x->shape);
    if (x->shape.rank != rank)
      return belay_chip_refuse(untiled(DOCS), "%s has shape %s, but must have rank %" PRId64,
                               x->name, shape.text, rank);
    const int64_t depth = belay_tensor_dim(x, -1);
    REFUSE_IF(depth != 64 && depth != 128, untiled(VLLM "2847"),
              "%s has head size %" PRId64 ", but must have 64 or 128", x->name, depth);
    if (layout != BSND && layout != TND) continue;
    REFUSE_IF(belay_tensor_dim(x, -3) != belay_tensor_dim(query, -3),
              untiled("report LMCache/LMCache-Ascend#152"),
              "%s has shape %s, but must have the %" PRId64 " tokens of %s", x->name, shape.text,
              belay_tensor_dim(query, -3), query->name);
    REFUSE_IF(x->shape.dims[0] != query->shape.dims[0] || (i >= 2 && belay_tensor_dim(x, -2) != 1),
              doubted(DOCS), "%s has shape %s, but must have the batch of %s%s", x->name,
              shape.text, query->name, i >= 2 ? ", and one head" : "");
  }
  return layout == BSND || layout == TND ? judge_room(query, key) : BELAY_OK;
}
