// The Gram matrices V^H V of blocks of reflectors. Each sum is cut into runs of `run` terms, whose
// sums are then added: see tridiag/runs.py. cuBLAS adds a whole sum term by term, and nearly
// parallel reflectors would then give a Q that is not orthogonal.
//
// A block of threads forms one SIDE x SIDE tile on or above the diagonal, and each thread OWN x OWN
// entries of it. The reflectors pass through shared memory DEPTH entries at a time.
#include "common/register_product.cuh"
#include "common/tiles.cuh"
#include "common/views.cuh"

// Row k of `reflectors` is v^H, and zero before column k. The `count` reflectors come in blocks of
// `block`, and gram is (matrices, blocks, block, block).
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
      gram[Slice<T>::line(threadIdx.x / ACROSS, r) * block +
           Slice<T>::line(threadIdx.x % ACROSS, c)] = total[r][c];
}
