// Copies matrices with any strides into a contiguous batch, and converts their type. A warp fills
// one row, with zeros beyond the source's rows and columns.
#include "common/collectives.cuh"
#include "common/views.cuh"

using namespace shapes::Passes;

template <class From, class To>
__global__ void copy_rows(Strided<From> from, int from_rows, int from_columns, Offset total_rows,
                          int rows, int columns, To* to) {
  constexpr int IN_FLIGHT = 8;
  const Offset row = Offset(blockIdx.x) * WARPS + warp_index();
  if (row >= total_rows) return;
  const int given = row % rows < from_rows ? from_columns : 0;
  for (int first = lane_index(); first < columns; first += 32 * IN_FLIGHT) {
    From entries[IN_FLIGHT] = {};
#pragma unroll
    for (int i = 0, column = first; i < IN_FLIGHT; ++i, column += 32)
      if (column < given) entries[i] = from(row / rows, row % rows, column);
#pragma unroll
    for (int i = 0, column = first; i < IN_FLIGHT; ++i, column += 32)
      if (column < columns) to[row * columns + column] = entries[i];
  }
}
