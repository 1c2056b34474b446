// The Gram matrices of blocks of reflectors, with each sum taken in short runs: see
// tridiag/runs.py. cuBLAS adds a whole sum term by term, which nearly parallel reflectors do not
// survive.
//
// A block forms one SIDE x SIDE tile on or above the diagonal, and each thread OWN x OWN of that.
// The reflectors pass through shared memory DEPTH entries at a time.
#include "common/tiles.cuh"
#include "common/views.cuh"

using namespace shapes::Gram;
constexpr int DEPTH = 16, ACROSS = SIDE / OWN;

// DEPTH entries of SIDE reflectors, transposed. A thread's OWN reflectors come in chunks of one
// 16-byte load, and neighbouring threads have neighbouring chunks.
template <class T>
struct Slice {
  static constexpr int RUN = Vector<T>::LENGTH, CHUNKS = OWN / RUN;
  Vector<T> chunks[DEPTH][SIDE / RUN + 1];

  static INLINE int reflector(int thread, int m) {
    return (m / RUN * ACROSS + thread) * RUN + m % RUN;
  }
  INLINE void store(const T (&fetched)[OWN]) {
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const int i = m * ACROSS + threadIdx.x / DEPTH;
      chunks[threadIdx.x % DEPTH][i / RUN].entries[i % RUN] = fetched[m];
    }
  }
  INLINE void load(int depth, int thread, T (&own)[OWN]) const {
#pragma unroll
    for (int p = 0; p < CHUNKS; ++p) {
      const Vector<T> chunk = chunks[depth][p * ACROSS + thread];
#pragma unroll
      for (int r = 0; r < RUN; ++r) own[p * RUN + r] = chunk.entries[r];
    }
  }
};

template <class T>
INLINE void add_products(T (&sums)[OWN][OWN], const Slice<T>& rows, const Slice<T>& columns) {
#pragma unroll
  for (int depth = 0; depth < DEPTH; ++depth) {
    T left[OWN], right[OWN];
    rows.load(depth, threadIdx.x / ACROSS, left), columns.load(depth, threadIdx.x % ACROSS, right);
#pragma unroll
    for (int r = 0; r < OWN; ++r)
#pragma unroll
      for (int c = 0; c < OWN; ++c) sums[r][c] = fma(left[r], conj(right[c]), sums[r][c]);
  }
}

// Row k of `reflectors` is v^H, and zero before column k. gram is (matrices, blocks, block, block).
template <class T>
__global__ void __launch_bounds__(THREADS)
    gram_matrices(Strided<T> reflectors, int count, int n, int block, int run, T* gram) {
  auto& slices = static_shared<Slice<T>[2]>();
  const int side = block / SIDE, tiles = side * (side + 1) / 2, blocks = ceil_div(count, block);
  const Offset index = blockIdx.x / tiles;
  const TilePair pair = tile_pair(blockIdx.x % tiles);
  const int top = index % blocks * block + pair.low * SIDE;
  const int left = index % blocks * block + pair.high * SIDE;
  if (left >= count) return;

  const T* const rows = &reflectors(index / blocks, threadIdx.x / DEPTH, 0) + threadIdx.x % DEPTH;
  T fetched[2][OWN], total[OWN][OWN] = {};
  const auto fetch = [&](int column) {
#pragma unroll
    for (int m = 0; m < 2 * OWN; ++m) {
      const int row = (m < OWN ? top : left) + m % OWN * ACROSS;
      const bool exists = row + threadIdx.x / DEPTH < count && column + threadIdx.x % DEPTH < n;
      fetched[m / OWN][m % OWN] = exists ? rows[row * reflectors.row_stride + column] : T(0);
    }
  };
  fetch(left);
  for (int column = left; column < n;) {
    T sums[OWN][OWN] = {};
#pragma unroll 1
    for (const int end = min(column + run, n); column < end; column += DEPTH) {
      __syncthreads();
      slices[0].store(fetched[0]), slices[1].store(fetched[1]);
      __syncthreads();
      fetch(column + DEPTH);
      add_products(sums, slices[0], slices[1]);
    }
#pragma unroll
    for (int i = 0; i < OWN * OWN; ++i)
      total[i / OWN][i % OWN] = total[i / OWN][i % OWN] + sums[i / OWN][i % OWN];
  }

  gram += (index * block + pair.low * SIDE) * block + pair.high * SIDE;
#pragma unroll
  for (int r = 0; r < OWN; ++r)
#pragma unroll
    for (int c = 0; c < OWN; ++c)
      gram[Slice<T>::reflector(threadIdx.x / ACROSS, r) * block +
           Slice<T>::reflector(threadIdx.x % ACROSS, c)] = total[r][c];
}
