// One integer for each matrix or, with a stride of 0, one for the whole batch. A null pointer reads
// as 0.
#pragma once
#include "common/scalars.cuh"

struct PerMatrix {
  const int* values;
  Offset stride;

  INLINE int operator[](Offset matrix) const { return values ? values[matrix * stride] : 0; }
};
