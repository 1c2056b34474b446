// One integer a matrix, or one for the whole batch; 0 if null.
#pragma once
#include "common/scalars.cuh"

struct PerMatrix {
  const int* values;
  Offset stride;

  INLINE int operator[](Offset matrix) const { return values ? values[matrix * stride] : 0; }
};
