// float32 and complex64 products from float16 halves, for matrices in global memory.
#include "common/scaled_product.cuh"

using namespace shapes::Split;

// Both find the powers of two that take the entries of each row, or of each column, below 2^top.
// A warp takes a row.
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

// A block takes 32 columns.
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

// A block forms one tile of  out = alpha op(a) op(b), or ADDS it to out. The scales are those of
// op(a)'s rows and op(b)'s columns, or null for an operand whose entries are at most about 1.
template <class T, bool A_ADJOINT, bool B_ADJOINT, bool ADDS>
__global__ void __launch_bounds__(PRODUCT_THREADS, 2)
    multiply_split(RowsBatch<T> a, RowsBatch<T> b, const float* row_scales,
                   const float* column_scales, double alpha, RowsBatch<T> out) {
  using Product = ScaledProduct<T, UNITS>;
  auto& shared = *dynamic_shared<typename Product::Shared>();
  const int rows = out.rows, columns = out.columns;
  const int across = ceil_div(columns, Product::COLUMNS), down = ceil_div(rows, Product::ROWS);
  const Offset matrix = blockIdx.x / (across * down);
  const int top = blockIdx.x / across % down * Product::ROWS;
  const int left = blockIdx.x % across * Product::COLUMNS;
  const Rows<T> tile = out[matrix].from(top, left);
  if (ADDS) Product::prefetch(tile);
  const auto load_scales = [=](float* to, const float* scales, int first, int count) {
    if (scales)
      Product::load_scales(to, scales + matrix * count, first, count);
    else
      to[threadIdx.x] = 0x1p15f;
  };
  load_scales(shared.of_rows, row_scales, top, rows);
  load_scales(shared.of_columns, column_scales, left, columns);
  __syncthreads();

  Product product;
  const OwnScales<T> of_rows(shared.of_rows + Product::warp_row());
  const OwnScales<T> of_columns(shared.of_columns + Product::warp_column());
  product.template add<true>(
      Product::template left<A_ADJOINT>(a[matrix], top, shared.left, of_rows),
      Product::template right<B_ADJOINT>(b[matrix], left, shared.right, of_columns),
      Product::steps(A_ADJOINT ? a.rows : a.columns), shared.staging);

  const float factor = alpha;
  product.template store<ADDS>(tile, [&](T sum, T old, int row, int column) {
    const T unscaled =
        Product::unscaled(factor * sum, shared.of_rows[row], shared.of_columns[column]);
    return ADDS ? old + unscaled : unscaled;
  });
}
