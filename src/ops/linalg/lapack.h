/* LAPACK, through LAPACKE, which is loaded on first use. It is always given doubles or complex128.
 */
#ifndef TENON_OPS_LINALG_LAPACK_H
#define TENON_OPS_LINALG_LAPACK_H

#include "ops/linalg/common.h"

enum { TN_ROW_MAJOR = 101, TN_COLUMN_MAJOR = 102 }; /* Every routine's first argument. */

/* Named after the real routines. Each returns LAPACK's `info`. */
typedef struct tn_lapack {
  int (*geqrf)(int, int m, int n, void *a, int lda, void *tau);
  int (*orgqr)(int, int m, int n, int k, void *a, int lda, const void *tau);
  int (*gesdd)(int, char jobz, int m, int n, void *a, int lda, double *s, void *u, int ldu,
               void *vt, int ldvt);
  int (*syevd)(int, char jobz, char uplo, int n, void *a, int lda, double *w);
  int (*gelsy)(int, int m, int n, int nrhs, void *a, int lda, void *b, int ldb, int *jpvt,
               double rcond, int *rank);

  /* For real matrices only. */
  int (*real_geev)(int, char jobvl, char jobvr, int n, void *a, int lda, double *wr, double *wi,
                   void *vl, int ldvl, double *vr, int ldvr);

  /* For complex matrices only. */
  int (*geev)(int, char jobvl, char jobvr, int n, void *a, int lda, void *w, void *vl, int ldvl,
              void *vr, int ldvr);
  int (*gees)(int, char jobvs, char sort, void (*select)(void), int n, void *a, int lda, int *sdim,
              void *w, void *vs, int ldvs);
} tn_lapack;

typedef struct tn_lapack_input {
  const tn_lapack *lapack;
  tn_shape batch;
  int rows, columns;
  tn_tensor *matrices; /* A copy, which LAPACK may destroy. */
} tn_lapack_input;

/* LAPACK counts elements in an int, those of its work space too. */
tn_status *tn_lapack_check_size(int64_t rows, int64_t columns);

/* Temporary matrices with a spare row after the last, because OpenBLAS 0.3.21 reads one element
 * past the end of a strided complex vector. */
tn_status *tn_lapack_temporary(tn_call *c, tn_dtype dtype, const tn_shape *shape, tn_tensor **out);

/* Readies input 0, as complex numbers if it has them or if `as_complex`. */
tn_status *tn_lapack_begin(tn_call *c, bool as_complex, tn_lapack_input *input);

/* tn_for_each_member, unless the matrices are empty. */
tn_status *tn_lapack_for_each(tn_call *c, const tn_lapack_input *input, size_t scratch_bytes,
                              tn_status *(*task)(const void *, tn_member), const void *context);

/* Ask before a routine is given a matrix: some end the process if it holds an infinity. */
bool tn_matrix_is_finite(const tn_tensor *matrices, int64_t index);

tn_status *tn_lapack_status(int info);

#endif
