// The system's LAPACK, loaded on first use.
#ifndef BELAY_KERNELS_LINALG_LAPACK_H_
#define BELAY_KERNELS_LINALG_LAPACK_H_

#include <stddef.h>

#include "belay/dtype.h"

// The routines for float64 or for complex128. As in Fortran, matrices are column-major, and the
// length of each character argument follows the others.
typedef struct belay_lapack {
  void (*getrf)(const int *m, const int *n, void *a, const int *lda, int *pivots, int *info);
  void (*gesv)(const int *n, const int *columns, void *a, const int *lda, int *pivots, void *b,
               const int *ldb, int *info);
  void (*potrf)(const char *triangle, const int *n, void *a, const int *lda, int *info, size_t);
  void (*geqrf)(const int *m, const int *n, void *a, const int *lda, void *tau, void *work,
                const int *work_size, int *info);
  void (*orgqr)(const int *m, const int *n, const int *k, void *a, const int *lda, const void *tau,
                void *work, const int *work_size, int *info);
  // For float64 only.
  void (*gesdd)(const char *job, const int *m, const int *n, void *a, const int *lda, double *s,
                void *u, const int *ldu, void *vt, const int *ldvt, void *work,
                const int *work_size, int *integer_work, int *info, size_t);
} belay_lapack;

// Fails with a message that says what to install. Thread-safe.
belay_status belay_lapack_load(aclDataType dtype, const belay_lapack **out_lapack);

// Calls of the routines go between these, since not every build of LAPACK may be entered by two
// threads at once. A fork, or the end of the process, waits for the thread that is inside. Entering
// fails after the latter.
belay_status belay_lapack_enter(void);
void belay_lapack_leave(void);

#endif  // BELAY_KERNELS_LINALG_LAPACK_H_
