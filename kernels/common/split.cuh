// A block forms one tile of a float32 or complex64 product on the tensor cores, from two float16
// halves of each number. The operands are in global memory.
#pragma once
#include "common/scaled_product.cuh"

using namespace shapes::Split;

// The powers of two of an operand's rows or columns, as (batch, parts, count). Each part suits some
// of the terms, so the least one counts. Null for an operand whose entries are at most about 1.
struct Scales {
  const float* values;
  Offset parts;

  INLINE float operator()(Offset matrix, int index, int count) const {
    if (!values) return 0x1p15f;
    const float* own = values + (matrix * parts * count + min(index, count - 1));
    float least = *own;
#pragma unroll 8
    for (int part = 1; part < parts; ++part) least = min(least, own[Offset(part) * count]);
    return least;
  }
};

// The blocks of a launch take the tiles of results with so many rows and columns.
template <class T>
struct SplitTile {
  using Product = ScaledProduct<T, UNITS>;

  typename Product::Shared& shared = *dynamic_shared<typename Product::Shared>();
  Product product;
  int rows, columns, top, left;
  Offset matrix;

  INLINE SplitTile(int rows, int columns) : rows(rows), columns(columns) {
    const int across = ceil_div(columns, Product::COLUMNS), down = ceil_div(rows, Product::ROWS);
    matrix = blockIdx.x / (across * down);
    top = blockIdx.x / across % down * Product::ROWS, left = blockIdx.x % across * Product::COLUMNS;
  }

  // op(a) op(b), given the scales of op(a)'s rows and of op(b)'s columns.
  template <bool A_ADJOINT, bool B_ADJOINT>
  INLINE void multiply(RowsBatch<T> a, RowsBatch<T> b, Scales of_a, Scales of_b) {
    shared.of_rows[threadIdx.x] = of_a(matrix, top + threadIdx.x, rows);
    shared.of_columns[threadIdx.x] = of_b(matrix, left + threadIdx.x, columns);
    __syncthreads();
    const OwnScales<T> of_rows(shared.of_rows + Product::warp_row());
    const OwnScales<T> of_columns(shared.of_columns + Product::warp_column());
    product.template add<true>(
        Product::template left<A_ADJOINT>(a[matrix], top, shared.left, of_rows),
        Product::template right<B_ADJOINT>(b[matrix], left, shared.right, of_columns),
        Product::steps(A_ADJOINT ? a.rows : a.columns), shared.staging);
  }

  // For that row and column of the tile.
  INLINE T unscaled(T sum, int row, int column) const {
    return Product::unscaled(sum, shared.of_rows[row], shared.of_columns[column]);
  }
};
