// Single-precision products with the eigenvectors V, on the tensor cores from float16 halves. V's
// entries are at most 1, so V needs no scales. Each kernel also does the work of the pass over its
// result that would follow a plain product.
#include "common/split.cuh"

// A block forms one tile of out = op(a) b. For the next product, it also stores the powers of two
// that take each row of that tile below 2^top. Each column of tiles is one part of a `Scales`.
template <class T, bool A_ADJOINT>
__global__ void __launch_bounds__(PRODUCT_THREADS, 2)
    multiply_and_measure(RowsBatch<T> a, RowsBatch<T> b, Scales of_a, Scales of_b, RowsBatch<T> out,
                         int top, float* scales) {
  using Product = typename SplitTile<T>::Product;
  SplitTile<T> own(out.rows, out.columns);
  own.template multiply<A_ADJOINT, false>(a, b, of_a, of_b);
  unsigned largest[Product::OWN_ROWS] = {};
  const int first = Product::row(0);
  const Rows<T> tile = out[own.matrix].from(own.top, own.left);
  own.product.template store<false>(tile, [&](T sum, T, int row, int column) {
    const T x = own.unscaled(sum, row, column);
    largest[row - first] = max(largest[row - first], magnitude(x));
    return x;
  });
  const int parts = ceil_div(own.columns, Product::COLUMNS);
  scales += (own.matrix * parts + own.left / Product::COLUMNS) * own.rows + own.top + first;
#pragma unroll
  for (int i = 0; i < Product::OWN_ROWS; ++i) {
    const unsigned of_row = group_max<4>(largest[i]);
    if (threadIdx.x % 4 == i && first + i < tile.rows) scales[i] = scale_for_part(of_row, top);
  }
}

// Stores the entries that lie within `out`.
template <class T>
INLINE void store_vector(Rows<T> out, bool is_aligned, Vector<T> x) {
  if (out.rows <= 0 || out.columns <= 0) return;
  if (is_aligned) {
    *reinterpret_cast<Vector<T>*>(out.data) = x;
    return;
  }
#pragma unroll
  for (int k = 0; k < Vector<T>::LENGTH; ++k)
    if (k < out.columns) out.data[k] = x.entries[k];
}

// A block forms one tile of the Hermitian out = X V^H, where x holds the rows of X from `start` on.
// Those rows are formed only up to the diagonal, and their conjugates are stored as columns. A lane
// holds its sums in squares whose side is a 16-byte vector, so it transposes them by itself.
template <class T>
__global__ void __launch_bounds__(PRODUCT_THREADS, 2)
    multiply_to_hermitian(RowsBatch<T> x, RowsBatch<T> v, Scales of_x, int start,
                          RowsBatch<T> out) {
  using Product = typename SplitTile<T>::Product;
  constexpr int SIDE = Product::LENGTH;
  static_assert(Product::OWN_ROWS == SIDE);
  SplitTile<T> own(x.rows, start + x.rows);
  if (own.left >= start + own.top + Product::ROWS) return;
  own.template multiply<false, true>(x, v, of_x, {});
  const Rows<T> whole = out[own.matrix];
  const bool is_aligned = whole.is_aligned();
#pragma unroll
  for (int run = 0; run < Product::RUNS; ++run) {
    const int row = start + own.top + Product::row(0), column = own.left + Product::column(run);
    if (column > row) break;
    T square[SIDE][SIDE];
#pragma unroll
    for (int m = 0; m < SIDE * SIDE; ++m) {
      const int i = m / SIDE, k = m % SIDE;
      const T sum = own.product.entry(i, run, k);
      square[i][k] = own.unscaled(sum, Product::row(i), Product::column(run) + k);
    }
#pragma unroll
    for (int i = 0; i < SIDE; ++i) {
      Vector<T> below, above;
#pragma unroll
      for (int k = 0; k < SIDE; ++k) {
        above.entries[k] = conj_no_ftz(square[k][i]);
        const T of_diagonal = k < i   ? square[i][k]
                              : k > i ? above.entries[k]
                                      : T(real(square[i][i]));
        below.entries[k] = column == row ? of_diagonal : square[i][k];
      }
      store_vector(whole.from(row + i, column), is_aligned, below);
      if (column < row) store_vector(whole.from(column + i, row), is_aligned, above);
    }
  }
}
