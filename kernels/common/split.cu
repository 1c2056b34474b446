// float32 and complex64 products on the tensor cores, for matrices in global memory. Each number is
// scaled by a power of two and split into two float16. tridiag/split.py is the twin.
#include "common/split.cuh"

// A warp takes a row, and finds the power of two that takes its entries below 2^top.
template <class T>
__global__ void __launch_bounds__(32 * SCALE_WARPS)
    find_row_scales(RowsBatch<T> batch, int top, float* scales) {
  const int rows = batch.rows, groups = ceil_div(rows, SCALE_WARPS);
  const int row = blockIdx.x % groups * SCALE_WARPS + warp_index();
  const Offset matrix = blockIdx.x / groups;
  if (row >= rows) return;
  const Rows<T> as_column = {batch[matrix].from(row, 0).data, 1, int(batch.columns), 1};
  const unsigned largest = group_max<32>(largest_down(as_column.from(lane_index(), 0), 32));
  if (lane_index() == 0) scales[matrix * rows + row] = scale_for(largest, top);
}

// The same for each column. A block takes 32 columns.
template <class T>
__global__ void __launch_bounds__(32 * SCALE_WARPS)
    find_column_scales(RowsBatch<T> batch, int top, float* scales) {
  auto& largest = static_shared<unsigned[SCALE_WARPS][32]>();
  const int columns = batch.columns, groups = ceil_div(columns, 32), lane = lane_index();
  const int column = blockIdx.x % groups * 32 + lane;
  const Offset matrix = blockIdx.x / groups;
  unsigned own = largest_down(batch[matrix].from(warp_index(), column), SCALE_WARPS);
  largest[warp_index()][lane] = own;
  __syncthreads();
  if (warp_index() > 0 || column >= columns) return;
  for (int warp = 1; warp < SCALE_WARPS; ++warp) own = max(own, largest[warp][lane]);
  scales[matrix * columns + column] = scale_for(own, top);
}

// A block forms one tile of alpha op(a) op(b), and stores it in `out` or ADDS it to `out`. The
// scales are those of op(a)'s rows and op(b)'s columns, or null for an operand whose entries are at
// most about 1.
template <class T, bool A_ADJOINT, bool B_ADJOINT, bool ADDS>
__global__ void __launch_bounds__(PRODUCT_THREADS, 2)
    multiply_split(RowsBatch<T> a, RowsBatch<T> b, const float* row_scales,
                   const float* column_scales, double alpha, RowsBatch<T> out) {
  SplitTile<T> own(out.rows, out.columns);
  const Rows<T> tile = out[own.matrix].from(own.top, own.left);
  if (ADDS) own.product.prefetch(tile);
  own.template multiply<A_ADJOINT, B_ADJOINT>(a, b, {row_scales, 1}, {column_scales, 1});
  const float factor = alpha;
  own.product.template store<ADDS>(tile, [&](T sum, T old, int row, int column) {
    const T unscaled = own.unscaled(factor * sum, row, column);
    return ADDS ? old + unscaled : unscaled;
  });
}
