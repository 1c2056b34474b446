// The last step of a product whose inner dimension was cut into runs (split-K): adds up the partial
// products. A thread takes one entry.
#include "common/operands.cuh"

// `parts` holds `count` partial products, one after another, each a batch of the shape of `out`.
template <class T>
__global__ void add_parts(RowsBatch<T> parts, int count, int batch, RowsBatch<T> out) {
  const int entries = out.rows * out.columns, blocks = ceil_div(entries, blockDim.x);
  const int entry = blockIdx.x % blocks * blockDim.x + threadIdx.x, matrix = blockIdx.x / blocks;
  if (entry >= entries) return;
  const int row = entry / int(out.columns), column = entry % int(out.columns);
  T sum = 0;
#pragma unroll 8
  for (int part = 0; part < count; ++part)
    sum = sum + *parts[part * batch + matrix].from(row, column).data;
  *out[matrix].from(row, column).data = sum;
}
