// The standard form C = U^-H A U^-1 of a pencil A v = w B v, with the factor and the scalings that
// lead back to the pencil. It mirrors `Standard` in stedc/records.py.
#pragma once
#include "common/views.cuh"
#include "definite/equilibrate.cuh"

// A kernel always takes the stage `standardize`, and may take the stages before that one too.
template <class T>
struct Standard {
  RowMajor<T> c, u;  // only the lower triangle of C and the upper one of U are written
  RowExponents rows;
  int *exponent, *info, *minor;

  // Whether it takes `scale_sides`. Otherwise `rows` is null too.
  INLINE bool scales() const { return exponent; }
  // Whether it also takes `equilibrate` and `cholesky`. Otherwise U is given.
  INLINE bool factors() const { return minor; }
};
