// A pencil of type 1 as a standard problem, and all that leads back: `Standard` in records.py.
#pragma once
#include "common/views.cuh"
#include "definite/equilibrate.cuh"

template <class T>
struct Standard {
  T *c, *u;  // only the lower triangle of C and the upper one of U are written
  int *rows, *exponent, *info, *minor;
};
