// The two large products of a reduction to band form, on the tensor cores: V^H A for a panel's
// reflectors V, and the update of the trailing matrix A. See `trailing.py`.
#include "common/ring_product.cuh"
#include "common/scaled_product.cuh"
#include "common/tiles.cuh"
#include "tridiag/two_stage/band.cuh"

using namespace shapes::Patches;
using namespace shapes::Form;

// A product whose result goes to its mirror image.
template <class T, int UNITS>
struct MirroredProduct : ScaledProduct<T, UNITS> {
  using Product = TileProduct<T, UNITS>;
  using Product::LENGTH, Product::OWN_ROWS;

  // The vector at the start of x, as far as it exists.
  static INLINE Vector<T> load(Rows<T> x, bool aligned) {
    Vector<T> found = {};
    if (aligned && x.rows > 0 && x.columns > 0) found = *reinterpret_cast<Vector<T>*>(x.data);
#pragma unroll
    for (int k = 0; k < LENGTH; ++k)
      if (!aligned && x.rows > 0 && k < x.columns) found.entries[k] = x.data[k];
    return found;
  }
  static INLINE void store(Rows<T> x, bool aligned, Vector<T> given) {
    if (aligned && x.rows > 0 && x.columns > 0) *reinterpret_cast<Vector<T>*>(x.data) = given;
#pragma unroll
    for (int k = 0; k < LENGTH; ++k)
      if (!aligned && x.rows > 0 && k < x.columns) x.data[k] = given.entries[k];
  }

  // A lane's rows come in whole vectors too. `out` starts at the tile's mirror image.
  static INLINE Rows<T> mirrored(Rows<T> out, int run, int i) {
    return out.from(Product::column(run) + i % LENGTH, Product::row(i / LENGTH * LENGTH));
  }
  static INLINE Vector<T> column_of(const Vector<T> (&own)[OWN_ROWS], int i) {
    Vector<T> column;
#pragma unroll
    for (int k = 0; k < LENGTH; ++k)
      column.entries[k] = conj(own[i / LENGTH * LENGTH + k].entries[i % LENGTH]);
    return column;
  }
  static INLINE void store_adjoint(Rows<T> out, int run, const Vector<T> (&own)[OWN_ROWS]) {
    const bool aligned = LENGTH == 1 || out.is_aligned();
#pragma unroll
    for (int i = 0; i < OWN_ROWS; ++i) store(mirrored(out, run, i), aligned, column_of(own, i));
  }

  // Stores the adjoint of the sums, or `adds` it.
  INLINE void store_part(Rows<T> out, const float* row_scales, bool adds) const {
    constexpr int HALF = Product::RUNS / 2;  // whose loads are in flight together
    const bool aligned = LENGTH == 1 || out.is_aligned();
#pragma unroll
    for (int first = 0; first < Product::RUNS; first += HALF) {
      Vector<T> old[HALF * OWN_ROWS] = {};
#pragma unroll
      for (int m = 0; m < HALF * OWN_ROWS; ++m)
        if (adds) old[m] = load(mirrored(out, first + m / OWN_ROWS, m % OWN_ROWS), aligned);
#pragma unroll
      for (int m = 0; m < HALF * OWN_ROWS; ++m) {
        const int run = first + m / OWN_ROWS, i = m % OWN_ROWS;
#pragma unroll
        for (int k = 0; k < LENGTH; ++k) {
          const int row = i / LENGTH * LENGTH + k;
          const T sum =
              conj(this->unscaled(this->entry(row, run, i % LENGTH), row_scales[Product::row(row)],
                                  Product::Tensor::UNIT_SCALE));
          old[m].entries[k] = this->IS_SPLIT ? sum : old[m].entries[k] + sum;
        }
        store(mirrored(out, run, i), aligned, old[m]);
      }
    }
  }
};

// The scales of a matrix's rows. With a `count` of 1, all rows have the same.
struct RowScales {
  const float* scales;
  Offset stride, count;
};

// Forms v op(a) in parts along the inner dimension: parts[p] is the sum over the p-th `length`
// terms. v has BANDWIDTH rows, with entries of at most 1. op is the adjoint, unless the FORM is
// PLAIN. A block forms one tile of columns of one part, and `scales` belong to those columns.
//
// In double precision, a block sums `run` terms at a time, and adds each such sum to the part in
// memory: see tridiag/runs.py. It also reads only one triangle of a HERMITIAN matrix. At its turn
// t, the block of tile i takes the terms of tile (t - i) mod tiles. The two blocks that need a
// square of the triangle therefore read it at the same time, and one of them finds it in L2.
template <class T, int FORM, int SHARING>
__global__ void __launch_bounds__(PRODUCT_THREADS, SHARING)
    multiply_trailing(RowsBatch<T> v, RowsBatch<T> a, RowScales scales, int batch, int length,
                      int run, RowsBatch<T> parts) {
  using Product = MirroredProduct<T, BANDWIDTH / UNIT>;
  constexpr bool ONE_TRIANGLE = FORM == HERMITIAN && !Product::IS_SPLIT;
  auto& shared = *dynamic_shared<typename Product::Shared>();
  const int tiles = ceil_div(parts.columns, Product::ROWS);
  const int top = blockIdx.x % tiles * Product::ROWS, matrix = blockIdx.x / tiles % batch;
  const int terms = ONE_TRIANGLE ? tiles * Product::ROWS : v.columns;
  const int start = blockIdx.x / tiles / batch * length, end = min(start + length, terms);
  Product::load_scales(shared.of_rows, scales.scales + matrix * scales.stride, top, scales.count);
  int first = start;
  do {
    __syncthreads();
    Product product;
    const int steps = Product::steps(min(run, end - first));
    if constexpr (Product::IS_SPLIT)
      product.template add<true>(
          Product::template left<FORM == PLAIN>(
              FORM == PLAIN ? a[matrix].from(first, 0) : a[matrix].from(0, first), top, shared.left,
              OwnScales<T>(shared.of_rows + Product::warp_row())),
          Product::template right<true>(v[matrix].from(0, first), 0, shared.right), steps,
          shared.staging);
    else
      dynamic_shared<Ring<T, true>>()->add(
          product, a[matrix], top, v[matrix], steps,
          [&](int step) {
            const int term = first + step * Product::TERMS - (ONE_TRIANGLE ? top : 0);
            return ONE_TRIANGLE && term < 0 ? term + terms : term;
          },
          [&](int term) { return ONE_TRIANGLE ? term >= top : FORM == ADJOINT; });
    product.store_part(parts[blockIdx.x / tiles].from(0, opaque(top)), shared.of_rows,
                       first > start);
  } while (!Product::IS_SPLIT && (first += run) < end);
}

// a -= vw^H wv, a Hermitian update, where vw = [V^H; W^H; ...] and wv = [W^H; V^H; ...]. `scales`
// belong to the columns of both. a is cut into squares of SQUARE rows, and a block forms one tile
// of a square on or above the diagonal. If the square is 1 to `reach` squares from the diagonal,
// the block stores the tile's mirror image too.
template <class T, int UNITS>
__global__ void __launch_bounds__(PRODUCT_THREADS, 2)
    update_trailing(RowsBatch<T> vw, RowsBatch<T> wv, const float* scales, int patches, int reach,
                    RowsBatch<T> a) {
  using Product = MirroredProduct<T, UNITS>;
  constexpr int ACROSS = PATCH * SQUARE / Product::COLUMNS, DOWN = PATCH * SQUARE / Product::ROWS;
  auto& shared = *dynamic_shared<typename Product::Shared>();
  const int n = a.rows, matrix = blockIdx.x / (ACROSS * DOWN) / patches;
  const TilePair patch = tile_pair(blockIdx.x / (ACROSS * DOWN) % patches);
  const int top = (patch.low * DOWN + blockIdx.x / ACROSS % DOWN) * Product::ROWS;
  const int left = (patch.high * ACROSS + blockIdx.x % ACROSS) * Product::COLUMNS;
  if (left >= n || top >= n || top / SQUARE > left / SQUARE) return;
  const Rows<T> tile = a[matrix].from(top, left);
  Product::prefetch(tile);
  Product::load_scales(shared.of_rows, scales + Offset(matrix) * n, top, n);
  Product::load_scales(shared.of_columns, scales + Offset(matrix) * n, left, n);
  __syncthreads();

  Product product;
  const int steps = Product::steps(vw.rows);
  if constexpr (Product::IS_SPLIT)
    product.template add<true>(
        Product::template left<true>(vw[matrix], top, shared.left,
                                     OwnScales<T>(shared.of_rows + Product::warp_row())),
        Product::template right<false>(wv[matrix], left, shared.right,
                                       OwnScales<T>(shared.of_columns + Product::warp_column())),
        steps, shared.staging);
  else
    dynamic_shared<Ring<T, false>>()->add(
        product, vw[matrix], top, wv[matrix].from(0, left), steps,
        [](int step) { return step * Product::TERMS; }, [](int) { return false; });

  const bool aligned = Product::LENGTH == 1 || tile.is_aligned();
  const auto at = [&](int run, int i) { return tile.from(Product::row(i), Product::column(run)); };
  constexpr int AHEAD = Product::RUNS / 2;  // whose loads are in flight together
  Vector<T> old[Product::RUNS][Product::OWN_ROWS];
#pragma unroll
  for (int run = -AHEAD; run < Product::RUNS; ++run) {
    if (run >= 0) {
      auto& own = old[run];
#pragma unroll
      for (int i = 0; i < Product::OWN_ROWS; ++i) {
#pragma unroll
        for (int k = 0; k < Product::LENGTH; ++k)
          own[i].entries[k] =
              own[i].entries[k] - Product::unscaled(product.entry(i, run, k),
                                                    shared.of_rows[Product::row(i)],
                                                    shared.of_columns[Product::column(run) + k]);
        Product::store(at(run, i), aligned, own[i]);
      }
      if (const int apart = left / SQUARE - top / SQUARE; 0 < apart && apart <= reach)
        Product::store_adjoint(a[matrix].from(left, top), run, own);
    }
#pragma unroll
    for (int i = 0; i < Product::OWN_ROWS && run + AHEAD < Product::RUNS; ++i)
      old[run + AHEAD][i] = Product::load(at(run + AHEAD, i), aligned);
  }
}
