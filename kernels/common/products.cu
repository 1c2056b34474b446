// Adds up the products of the runs of a long sum. A thread takes one entry.
#include "common/operands.cuh"

// `parts` holds `count` batches like `out`, one after another.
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
