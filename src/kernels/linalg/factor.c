#include "kernels/linalg/factor.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>

#include "base/arith.h"
#include "kernels/linalg/lapack.h"
#include "kernels/walk.h"

// One matrix of the stack.
typedef struct problem {
  const belay_lapack *lapack;
  aclDataType dtype;
  int m, n, k;  // k is the smaller
  int lda;
  int vectors;  // the columns of Q or U
  int64_t index;
  void *outputs[4];
  void *work;
  int work_size;
  int *integers;
} problem;

static double complex element(const problem *p, const void *array, int64_t index) {
  return p->dtype == ACL_DOUBLE ? ((const double *)array)[index]
                                : ((const double complex *)array)[index];
}

static void set_element(const problem *p, void *array, int64_t index, double complex value) {
  if (p->dtype == ACL_DOUBLE)
    ((double *)array)[index] = creal(value);
  else
    ((double complex *)array)[index] = value;
}

static belay_status fault(const problem *p, const char *reason) {
  return belay_fail(BELAY_KERNEL_FAULT, "matrix %" PRId64 " of self %s", p->index, reason);
}

static belay_status invert(const problem *p) {
  for (int64_t i = 0; i < (int64_t)p->n * p->n; ++i)
    set_element(p, p->outputs[1], i, i % (p->n + 1) == 0);
  int info;
  p->lapack->gesv(&p->n, &p->n, p->outputs[0], &p->lda, p->integers, p->outputs[1], &p->lda, &info);
  return info ? fault(p, "is singular, but must have an inverse") : BELAY_OK;
}

static belay_status slogdet(const problem *p) {
  int info;
  p->lapack->getrf(&p->n, &p->n, p->outputs[0], &p->lda, p->integers, &info);
  double complex sign = 1;
  double logarithm = 0;
  for (int64_t i = 0; i < p->n; ++i) {
    const double complex pivot = element(p, p->outputs[0], i * (p->n + 1));
    const double size = cabs(pivot);
    const double complex direction = size == 0                ? 0
                                     : p->dtype == ACL_DOUBLE ? copysign(1, creal(pivot))
                                                              : pivot / size;
    sign *= p->integers[i] == i + 1 ? direction : -direction;
    logarithm += log(size);
  }
  set_element(p, p->outputs[1], 0, sign);
  *(double *)p->outputs[2] = logarithm;
  return BELAY_OK;
}

static belay_status cholesky(const problem *p, const char *triangle) {
  int info;
  p->lapack->potrf(triangle, &p->n, p->outputs[0], &p->lda, &info, 1);
  if (!info) return BELAY_OK;
  return belay_fail(BELAY_KERNEL_FAULT,
                    "matrix %" PRId64
                    " of self must be positive definite, but its leading minor of order %d is not",
                    p->index, info);
}

static belay_status qr(const problem *p) {
  int info;
  void *scales = p->outputs[1];
  p->lapack->geqrf(&p->m, &p->n, p->outputs[0], &p->lda, scales, p->work, &p->work_size, &info);
  if (!p->vectors) return BELAY_OK;
  if (p->k) memcpy(p->outputs[2], p->outputs[0], (size_t)belay_dtype_size(p->dtype) * p->m * p->k);
  p->lapack->orgqr(&p->m, &p->vectors, &p->k, p->outputs[2], &p->lda, scales, p->work,
                   &p->work_size, &info);
  return BELAY_OK;
}

static int call_gesdd(const problem *p, bool full) {
  const int ldvt = belay_max(full ? p->n : p->k, 1);
  const char *job = !p->vectors ? "N" : full ? "A" : "S";
  int info;
  p->lapack->gesdd(job, &p->m, &p->n, p->outputs[0], &p->lda, p->outputs[1], p->outputs[2], &p->lda,
                   p->outputs[3], &ldvt, p->work, &p->work_size, p->integers, &info, 1);
  return info;
}

static belay_status svd(const problem *p, bool full) {
  // Some builds of LAPACK end the process on these.
  for (int64_t i = 0; i < (int64_t)p->m * p->n; ++i) {
    if (!isfinite(((const double *)p->outputs[0])[i]))
      return fault(p, "holds an infinity or a NaN, but must be finite");
  }
  return call_gesdd(p, full) ? fault(p, "is too ill-conditioned for the SVD to converge")
                             : BELAY_OK;
}

static belay_status factor(const problem *p, belay_factorization kind) {
  switch (kind) {
    case BELAY_FACTOR_INVERSE: return invert(p);
    case BELAY_FACTOR_SLOGDET: return slogdet(p);
    case BELAY_FACTOR_CHOLESKY_LOWER: return cholesky(p, "L");
    case BELAY_FACTOR_CHOLESKY_UPPER: return cholesky(p, "U");
    case BELAY_FACTOR_QR: return qr(p);
    default: return svd(p, kind == BELAY_FACTOR_SVD_FULL);
  }
}

static belay_status describe(aclDataType dtype, int64_t m, int64_t n, int64_t vectors, problem *p) {
  *p = (problem){
      .dtype = dtype, (int)m, (int)n, (int)belay_min(m, n), (int)belay_max(m, 1), (int)vectors};
  return belay_lapack_load(dtype, &p->lapack);
}

belay_status belay_factor_work_size(belay_factorization kind, aclDataType dtype, int64_t m,
                                    int64_t n, int64_t vectors, int64_t *out_count) {
  problem p;
  BELAY_TRY(describe(dtype, m, n, vectors, &p));
  *out_count = 0;
  if (kind == BELAY_FACTOR_QR) {
    enum { BLOCK = 32 };  // LAPACK narrows its blocks to fit whatever it is given
    *out_count = belay_min(belay_max(belay_max(n, vectors), 1) * BLOCK, BELAY_FACTOR_MAX_ELEMENTS);
  } else if (kind >= BELAY_FACTOR_SVD) {
    double size = 0;
    p.work = &size;
    p.work_size = -1;  // only asks
    call_gesdd(&p, kind == BELAY_FACTOR_SVD_FULL);
    if (!(size >= 1 && size <= INT32_MAX)) {
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "self has %" PRId64 " x %" PRId64 " matrices, too large for LAPACK", m, n);
    }
    *out_count = (int64_t)size;
  }
  return BELAY_OK;
}

static belay_status run(const belay_call *call) {
  const belay_view *a = &call->outputs[0];
  const belay_view *vectors = &call->outputs[2];
  const int32_t rank = a->rank;
  problem p;
  BELAY_TRY(describe(a->dtype, a->dims[rank - 1], a->dims[rank - 2],
                     vectors->rank == rank ? vectors->dims[rank - 2] : 0, &p));
  p.work = call->scratch[0].data;
  p.work_size = (int)call->scratch[0].numel;
  p.integers = call->scratch[1].data;

  BELAY_TRY(belay_lapack_enter());
  const int64_t count = belay_dims_product(a->dims, rank - 2);
  belay_status status = BELAY_OK;
  for (; p.index < count && !status; ++p.index) {
    for (int32_t i = 0; i < call->output_count; ++i) {
      const belay_view *view = &call->outputs[i];
      p.outputs[i] = view->numel ? belay_view_at(view, view->numel / count * p.index) : NULL;
    }
    status = factor(&p, *(const belay_factorization *)call->params);
  }
  belay_lapack_leave();
  return status;
}

const belay_kernel belay_kernel_factor = {
    .name = "lapack",
    .run = run,
    .kind = BELAY_TASK_AI_CPU,
    .updates = BELAY_OUTPUT(0),
};
