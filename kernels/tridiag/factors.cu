// Forms the triangular T in H_0 H_1 ... = I - V T V^H for each block of reflectors that slabs.cu
// applies (LAPACK: larft). One block of threads forms V^H V on the tensor cores, and then T from
// it.
#include "tridiag/slabs.cuh"

INLINE constexpr int gram_units(int entry_bytes) { return 2 + 2 * (entry_bytes == 4); }

// Two tiles side by side, of which the first keeps only its upper half; or one tile.
INLINE constexpr int gram_rows(int entry_bytes, int block) {
  return 2 * block - gram_units(entry_bytes) * UNIT;
}

template <class T>
struct BlockFactor {
  using Product = TileProduct<T, gram_units(sizeof(T))>;
  static constexpr int BLOCK = Product::ROWS, COLUMNS = Product::COLUMNS,
                       STRIDE = COLUMNS + Product::LENGTH;
  static constexpr int WIDTH = 128 / sizeof(T);  // columns of T that a thread holds

  struct Scratch {
    typename Product::CopyBuffers left, right;
    typename Product::Staging staging;
  };

  alignas(16) T tau[BLOCK];
  union {
    T tiles[gram_rows(sizeof(T), BLOCK)][STRIDE];
    Scratch least;
  };

  // Of the Gram matrix at first, and then of T.
  INLINE T* entry(unsigned i, unsigned k) { return tiles[k / COLUMNS * COLUMNS + i] + k % COLUMNS; }

  // The upper triangle of V^H V. The last bytes are scratch until the last tile is formed.
  INLINE void form_gram(Rows<T> v) {
    static_assert(BLOCK == COLUMNS || COLUMNS * sizeof *tiles + sizeof(Scratch) <= sizeof tiles);
    Scratch& scratch = reinterpret_cast<Scratch*>(this + 1)[-1];
#pragma unroll 1
    for (int left = 0; left < BLOCK; left += COLUMNS) {
      const Rows<T> terms = v.from(0, left);  // the tile's reflectors are zero before them
      Product product;
      product.template add<true>(Product::template left<false>(terms, 0, scratch.left),
                                 Product::template right<true>(terms, left, scratch.right),
                                 Product::steps(terms.columns), scratch.staging);
      __syncthreads();
      product.template store_by<false, Product::LENGTH>(
          {entry(0, left), STRIDE, left + COLUMNS, COLUMNS},
          [](T sum, T, int, int) { return without_unit_scale(without_unit_scale(sum)); });
    }
    __syncthreads();
  }

  // sums[k] += factor * row[k], from k = first on.
  static INLINE void add_multiple(T (&sums)[WIDTH], T factor, const T* row, int first) {
    constexpr int LENGTH = Vector<T>::LENGTH;
#pragma unroll
    for (int run = first / LENGTH; run < WIDTH / LENGTH; ++run) {
      const Vector<T> vector = reinterpret_cast<const Vector<T>*>(row)[run];
#pragma unroll
      for (int k = max(run * LENGTH, first); k < (run + 1) * LENGTH; ++k)
        sums[k] = fma(factor, vector.entries[k % LENGTH], sums[k]);
    }
  }

  // A thread finds row i of T, WIDTH columns at a time:  T[i][k] = -tau[k] T[i][:k] gram[:k][k].
  INLINE void solve_row(int i) {
    const int first = warp_index() * 32;
#pragma unroll 1
    for (int left = 0; left < BLOCK; left += WIDTH) {
      const bool has_entries = i < left + WIDTH;
      T sums[WIDTH];
      if (has_entries) {
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) sums[k] = left + k == i ? -1 : 0;
#pragma unroll 4
        for (int l = first; l < left; ++l)
          add_multiple(sums, l >= i ? *entry(i, l) : T(0), entry(l, left), 0);
#pragma unroll
        for (int l = 0; l < WIDTH; ++l) {
          sums[l] = -tau[left + l] * sums[l];
          add_multiple(sums, sums[l], entry(left, left) + l * STRIDE, l + 1);
        }
      }
      __syncthreads();
#pragma unroll
      for (int k = 0; k < WIDTH && has_entries; ++k) entry(i, left)[k] = sums[k];
    }
    __syncthreads();
  }
};

template <class T, int SHARED_BYTES>
__global__ void __launch_bounds__(PRODUCT_THREADS, 2)
    factor_blocks(RowsBatch<T> reflectors, const T* tau, int tau_stride, int matrices, T* t) {
  constexpr int BLOCK = BlockFactor<T>::BLOCK;
  static_assert(sizeof(BlockFactor<T>) == SHARED_BYTES);
  auto& shared = *dynamic_shared<BlockFactor<T>>();
  const Offset matrix = blockIdx.x % matrices;
  const int block = blockIdx.x / matrices;  // the long ones first
  if (const int own = block * BLOCK + threadIdx.x; threadIdx.x < BLOCK)
    shared.tau[threadIdx.x] = own < reflectors.rows ? tau[matrix * tau_stride + own] : T(0);
  shared.form_gram(block_at(reflectors[matrix], block));
  shared.solve_row(threadIdx.x);
  t += (matrix * (gridDim.x / matrices) + block) * BLOCK * BLOCK;
#pragma unroll 8
  for (unsigned i = threadIdx.x; i < BLOCK * BLOCK; i += PRODUCT_THREADS)
    t[i] = i % BLOCK >= i / BLOCK ? *shared.entry(i / BLOCK, i % BLOCK) : T(0);
}
