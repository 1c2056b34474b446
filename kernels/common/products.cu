// Adds up the products of the runs of a long sum. A thread takes one entry.
#include "common/scalars.cuh"

template <class T>
__global__ void add_parts(const T* parts, int count, int entries, int columns, T* out,
                          Offset row_stride) {
  const int entry = blockIdx.x * blockDim.x + threadIdx.x;
  if (entry >= entries) return;
  T sum = 0;
#pragma unroll 4
  for (int part = 0; part < count; ++part) sum = sum + parts[Offset(part) * entries + entry];
  out[entry / columns * row_stride + entry % columns] = sum;
}
