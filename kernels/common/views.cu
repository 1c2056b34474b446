// A warp copies one row into a contiguous batch of matrices.
#include "common/collectives.cuh"
#include "common/views.cuh"

constexpr int THREADS = 256, WARPS = THREADS / 32;

template <class From, class To>
__global__ void copy_rows(Strided<From> from, Offset total_rows, int rows, int columns, To* to) {
  const Offset row = Offset(blockIdx.x) * WARPS + warp_index();
  if (row >= total_rows) return;
#pragma unroll 4
  for (int column = lane_index(); column < columns; column += 32)
    to[row * columns + column] = from(row / rows, row % rows, column);
}
