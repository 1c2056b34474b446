// The back-transformation Z = H_0 H_1 ... Z on the tensor cores, with Z in global memory (LAPACK:
// unmtr). A block of threads applies all reflectors to a *slab* of whole columns of Z.
//
// The reflectors go 128 at a time, or 64 complex ones, as I - V T V^H. The threads form W = V^H Z
// and then T W, which both stay in shared memory, and subtract V (T W) from Z one tile at a time.
#include "common/scales.cuh"
#include "tridiag/slabs.cuh"

template <class T, int UNITS>
struct Slab {
  using Product = TileProduct<T, UNITS>;
  static constexpr bool IS_SPLIT = sizeof(RealOf<T>) == 4;
  static constexpr int BLOCK = Product::ROWS, COLUMNS = Product::COLUMNS;

  struct Streamed {
    typename Product::CopyBuffers right;
    typename Product::Staging staging;
  };

  typename Product::CopyBuffers left;
  union {
    Streamed streamed;
    typename Product::Step kept[BLOCK / Product::TERMS];
  };
  alignas(16) float scales[PRODUCT_THREADS], inverses[PRODUCT_THREADS];
  unsigned largest[PRODUCT_THREADS];

  // The scales take the norms of the rows met so far below 2^14. The reflectors keep such a norm,
  // which is at most sqrt(2 n) times the largest part of those rows as they came.
  INLINE void meet_rows(Rows<T> z, int n) {
    constexpr int SHARES = PRODUCT_THREADS / COLUMNS;
    const int thread = threadIdx.x, column = thread % COLUMNS;
    const unsigned found =
        largest_down<BLOCK / SHARES / 2>(z.from(thread / COLUMNS, column), SHARES);
    largest[thread] = max(largest[thread], found);
    __syncthreads();
    unsigned own = 0;
#pragma unroll
    for (int i = 0; i < SHARES; ++i) own = max(own, largest[i * COLUMNS + column]);
    scales[thread] = scale_for(own, 14 - (33 - __clz(2 * n - 1)) / 2);
    inverses[thread] = inverse_scale(scales[thread]);
    __syncthreads();
  }

  INLINE auto column_scales() const {
    if constexpr (IS_SPLIT)
      return OwnScales<T>(scales + Product::warp_column());
    else
      return UnitScale<double>{};
  }

  // A lane's rows of the sums are whole vectors of the next product's terms. Of each two runs, it
  // leaves the first to lane 8 t + v and the second to lane 8 t + 4 + v, for term vector v.
  INLINE void keep(const Product& product) {
    constexpr int LENGTH = Product::LENGTH;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Product::OWN_ROWS * 2; i += LENGTH) {
      const int row = i % Product::OWN_ROWS, odd = i / Product::OWN_ROWS;
      const auto own = kept[(Product::warp_row() + 8 * row) / Product::TERMS].place(
          own_vector() / 4, 0, threadIdx.x % 4 * 8 + 4 * odd + own_vector() % 4);
#pragma unroll
      for (int m = 0; m < Product::RUNS / 2 * LENGTH; ++m) {
        const int run = m / LENGTH * 2 + odd;
        Vector<T> terms;
#pragma unroll
        for (int k = 0; k < LENGTH; ++k)
          terms.entries[k] = without_unit_scale(product.entry(row + k, run, m % LENGTH));
        own.set(m, bit_cast<Vector<RealOf<T>>>(terms));
      }
    }
    if (Product::Tensor::IN_STEP) publish_tiles();
    __syncthreads();
  }

  // v and z start at the block's first row. Each product's first step is fetched ahead of the last
  // one's end. The update starts at the bottom, where the rows are likeliest to be in L2 still.
  INLINE void reflect(Rows<T> v, Rows<T> t, Rows<T> z, bool is_first_block) {
    // T is upper triangular, and a reflector is zero above its own row, so a warp may skip parts.
    const int first = Product::Tensor::IN_STEP ? 0 : Product::warp_row();
    const int end = Product::Tensor::IN_STEP ? BLOCK : first + Product::WARP_ROWS;
    const int steps = Product::steps(v.rows),
              bottom = (z.rows - first + BLOCK - 1) / BLOCK * BLOCK - BLOCK;
    const auto columns_of_v = [&](int top) { return Product::template left<true>(v, top, left); };
    Product dots;
    dots.template add<true>(Product::template left<false>(v, 0, left),
                            Product::template right<false>(z, 0, streamed.right, column_scales()),
                            Product::steps(v.columns), streamed.staging);
    const auto rows_of_t = Product::template left<false>(t, 0, left);
    if (first / Product::TERMS < steps) rows_of_t.fetch(first / Product::TERMS);
    keep(dots);
    Product weighted;
    weighted.add_staged(rows_of_t, kept, first / Product::TERMS, steps);
    if (bottom >= 0) columns_of_v(bottom).fetch(0);
    keep(weighted);
#pragma unroll 1
    for (int top = bottom; top >= 0; top -= BLOCK) {
      Product update;
      Product::prefetch(z.from(top, 0));
      if (top == 0 && !is_first_block) Product::prefetch(z.from(-BLOCK, 0));
      update.add_staged(columns_of_v(top), kept, 0, min(steps, Product::steps(top + end)));
      if (top > 0) columns_of_v(top - BLOCK).fetch(0);
      update.template store<true>(z.from(top, 0), [&](T sum, T old, int, int column) {
        if constexpr (IS_SPLIT)
          return fma(-inverses[column], without_unit_scale(sum), old);
        else
          return old - sum;
      });
    }
    __syncthreads();
  }
};

template <class T, int UNITS, int SHARING, int SHARED_BYTES>
__global__ void __launch_bounds__(PRODUCT_THREADS, SHARING)
    reflect_slabs(RowsBatch<T> reflectors, T* t, RowsBatch<T> z) {
  using Own = Slab<T, UNITS>;
  static_assert(sizeof(Own) <= SHARED_BYTES);
  constexpr int BLOCK = Own::BLOCK;
  auto& slab = *dynamic_shared<Own>();
  const int slabs = ceil_div(z.columns, Own::COLUMNS), blocks = ceil_div(reflectors.rows, BLOCK);
  const Offset matrix = blockIdx.x / slabs;
  const Rows<T> columns = z[matrix].from(0, blockIdx.x % slabs * Own::COLUMNS);
  slab.largest[threadIdx.x] = 0;
#pragma unroll 1
  for (int block = blocks - 1; block >= 0; --block) {
    const Rows<T> rows = columns.from(block * BLOCK, 0);
    if constexpr (Own::IS_SPLIT)
      slab.meet_rows({rows.data, rows.stride, block < blocks - 1 ? BLOCK : rows.rows, rows.columns},
                     z.rows);
    slab.reflect(block_at(reflectors[matrix], block),
                 {t + (matrix * blocks + block) * BLOCK * BLOCK, BLOCK, BLOCK, BLOCK}, rows,
                 block == 0);
  }
}
