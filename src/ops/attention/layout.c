#include "ops/attention/layout.h"

#include <string.h>

#include "belay/expect.h"
#include "kernels/attention/kernels.h"
#include "kernels/attention/sequences.h"

#define SHORT_BIAS_ROWS 1024

static bool find_layout(const char *text, size_t length, belay_attention_layout *out_layout) {
  static const belay_attention_layout known[] = {{"TND"}, {"BSH"},  {"BSND"}, {"BNSD"},
                                                 {"SBH"}, {"NBSD"}, {"NSD"},  {"NTD"}};
  for (size_t i = 0; i < BELAY_COUNT_OF(known); ++i) {
    *out_layout = known[i];
    if (strlen(known[i].letters) == length && memcmp(known[i].letters, text, length) == 0)
      return true;
  }
  return false;
}

int64_t belay_attention_extent(const belay_tensor *x, belay_attention_layout layout,
                               const char *letters) {
  const size_t dim = strcspn(layout.letters, letters);
  return layout.letters[dim] && (int64_t)dim < x->shape.rank ? x->shape.dims[dim] : 1;
}

belay_attention_layout belay_attention_cache_layout(const belay_attention *attention,
                                                    const belay_attention_form *form,
                                                    const belay_tensor *cache) {
  if (!attention->pages) return form->query;
  if (cache->shape.rank == 3) return (belay_attention_layout){"BSH"};
  if (cache->shape.rank == 5) return (belay_attention_layout){"BNRSD"};
  return attention->page_layout && strcmp(attention->page_layout, "BSND") == 0
             ? (belay_attention_layout){"BSND"}
             : (belay_attention_layout){"BNSD"};
}

// For a prefix, half as many rows again follow the square.
static bool is_triangle(const belay_tensor *mask, int64_t mode) {
  const int64_t rows = ATTENTION_TRIANGLE * (mode == BELAY_SPARSE_PREFIX ? 3 : 2) / 2;
  return belay_sparse_mode_has_triangle(mode) && mask->shape.rank >= 2 &&
         belay_tensor_dim(mask, -1) == ATTENTION_TRIANGLE && belay_tensor_dim(mask, -2) == rows &&
         belay_tensor_numel(mask) == rows * ATTENTION_TRIANGLE;
}

static belay_status set_masking(const belay_attention *a, belay_attention_form *form) {
  const int64_t last_mode = a->kind != BELAY_TRAINING_ATTENTION ? BELAY_SPARSE_BAND
                            : form->packed                      ? BELAY_SPARSE_FIRST_BAND
                                                                : BELAY_SPARSE_PREFIX;
  form->mode = BELAY_SPARSE_MASK;
  if (a->sparse_mode == BELAY_SPARSE_TREE && a->kind == BELAY_FUSED_ATTENTION) {
    form->tree = a->mask;
    return a->mask ? BELAY_OK
                   : belay_fail(BELAY_NULL_ARGUMENT, "attenMask is null, but sparseMode is 9");
  }
  BELAY_TRY(belay_expect_range("sparseMode", a->sparse_mode, BELAY_SPARSE_DEFAULT, last_mode));
  if (!a->mask) return BELAY_OK;
  *(is_triangle(a->mask, a->sparse_mode) ? &form->triangle : &form->mask) = a->mask;
  // Padded sequences have no window in mode 0.
  if ((a->query_padding || a->key_padding) && a->sparse_mode == BELAY_SPARSE_DEFAULT)
    return BELAY_OK;
  // A lone query is the newest token, so it has no window, and no use for the mode's triangle.
  if (form->one_query && (!a->query_rope || a->sparse_mode == BELAY_SPARSE_DEFAULT))
    form->triangle = NULL;
  else
    form->mode = (belay_sparse_mode)a->sparse_mode;
  return BELAY_OK;
}

belay_status belay_attention_form_of(const belay_attention *attention,
                                     belay_attention_form *out_form) {
  belay_attention_form *form = out_form;
  *form = (belay_attention_form){0};
  const char *text = attention->layout;
  const size_t length = strcspn(text, "_");
  const char *second = text[length] ? text + length + 1 : text;
  if (!find_layout(text, length, &form->query) ||
      !find_layout(second, strlen(second), &form->out) ||
      !strchr(form->query.letters, 'T') != !strchr(form->out.letters, 'T'))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "inputLayout is \"%.32s\", but must be BSH, SBH, BSND, BNSD, NBSD, NSD, TND "
                      "or NTD, or those of the input and the output joined by _",
                      text);
  form->key = belay_attention_cache_layout(attention, form, attention->key);
  form->packed = strchr(form->query.letters, 'T') != NULL;
  form->one_query = belay_attention_kind_infers(attention->kind) && !form->packed &&
                    belay_attention_extent(attention->query, form->query, "S") == 1;
  const belay_tensor *bias = attention->bias;
  form->has_short_bias = bias && attention->kind == BELAY_TRAINING_ATTENTION &&
                         bias->shape.rank == 4 && bias->shape.dims[AXIS_TOKEN] == SHORT_BIAS_ROWS &&
                         (form->packed || belay_attention_extent(attention->query, form->query,
                                                                 "S") > SHORT_BIAS_ROWS);
  return set_masking(attention, form);
}
