// float32 and complex64 products from float16 halves, for matrices in global memory.
#include "common/scaled_product.cuh"

constexpr int SCALE_WARPS = 8, UNITS = 4;

// A block finds the powers of two that take the entries of 32 rows, or of 32 columns, below 2^top.
template <class T>
__global__ void __launch_bounds__(32 * SCALE_WARPS)
    find_scales(RowsBatch<T> batch, int of_rows, int top, float* scales) {
  auto& largest = static_shared<unsigned[SCALE_WARPS][32]>();
  const int count = of_rows ? batch.rows : batch.columns, groups = ceil_div(count, 32);
  const int first = blockIdx.x % groups * 32, lane = lane_index();
  const Offset matrix = blockIdx.x / groups;
  const Rows<T> x = batch[matrix];
  unsigned own = of_rows ? 0 : largest_down(x.from(warp_index(), first + lane), SCALE_WARPS);
  for (int i = warp_index(); of_rows && i < min(32, count - first); i += SCALE_WARPS) {
    const Rows<T> as_column = {x.from(first + i, 0).data, 1, x.columns, 1};
    const unsigned row = group_max<32>(largest_down(as_column.from(lane, 0), 32));
    if (lane == i) own = row;
  }
  largest[warp_index()][lane] = own;
  __syncthreads();
  if (warp_index() > 0 || first + lane >= count) return;
  for (int warp = 1; warp < SCALE_WARPS; ++warp) own = max(own, largest[warp][lane]);
  scales[matrix * count + first + lane] = scale_for(own, top);
}

// A block forms one tile of  out = alpha op(a) op(b), or ADDS it to out. The scales are those of
// op(a)'s rows and op(b)'s columns.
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
  Product::load_scales(shared.of_rows, row_scales + matrix * rows, top, rows);
  Product::load_scales(shared.of_columns, column_scales + matrix * columns, left, columns);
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
