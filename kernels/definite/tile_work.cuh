// What a block does to the tile in its registers: subtract a product, solve with a triangle, factor
// it, or reduce it to standard form. The other tiles stream through shared memory, 8 rows at a
// time.
#pragma once
#include "definite/strips.cuh"

// Blocks that share a multiprocessor, which bounds their registers.
template <class T>
constexpr int TILE_SHARING = 512 / TILE_THREADS<T>;

// Each method ends with a barrier, after which the block sees all that the method has stored.
template <class T>
struct TileWork {
  static constexpr int DEPTH = sizeof(T) == 16 ? WIDE_RING : RING;
  struct Shared {
    Strip<T> left[DEPTH], right[DEPTH];  // where only `left` is a ring, `right` is scratch
    unsigned ticket;
  };
  Shared& shared;
  TileSum<T> sum;

  template <int BYTES>
  static INLINE TileWork within() {
    static_assert(sizeof(Shared) <= BYTES);
    return {*dynamic_shared<Shared>()};
  }

  // Takes factor left^H right, or without ADJOINT factor left^T right, from the sum.
  template <bool ADJOINT>
  INLINE void subtract(Patch<T> left, Patch<T> right, RealOf<T> factor = 1) {
    const auto fetch = [&](int top, int stage) {
      shared.left[stage].template fetch<ADJOINT>(left, top);
      shared.right[stage].template fetch<true>(right, top);
    };
    stream(left.rows, fetch, [&](int, int stage) {
      sum.template subtract<ADJOINT>(shared.left[stage], shared.right[stage], 0, factor);
    });
  }

  // Calls store(row, column, entry) for U^-H times the sum, or without ADJOINT for U^-T times it.
  template <bool ADJOINT, class Store>
  INLINE void solve(Patch<T> u, Store store) {
    Strip<T>& x = shared.right[0];
    sum.copy_strip(0, x);
    stream(u.rows, triangle_fetcher<ADJOINT>(u), [&](int strip, int stage) {
      solve_strip<ADJOINT>(shared.left[stage], strip * STRIP_ROWS, x, store);
      __syncthreads();
      sum.template subtract<ADJOINT>(shared.left[stage], x, strip + 1);
      __syncwarp();
      sum.copy_strip(strip + 1, x);
    });
  }

  // Stores the Cholesky factor of the sum. The first warp returns 0, or the failing minor.
  INLINE int factor(Patch<T> tile) {
    Strip<T>&a = shared.right[0], &u = shared.right[1];
    int failed = 0;
#pragma unroll 1
    for (int strip = 0; strip * STRIP_ROWS < tile.rows; ++strip) {
      sum.copy_strip(strip, a);
      __syncthreads();
      const int minor = factor_strip(a, strip * STRIP_ROWS, u, tile);
      failed = failed ? failed : minor;
      __syncthreads();
      sum.template subtract<true>(u, u, strip + 1);
    }
    __syncthreads();
    return failed;
  }

  // Leaves in the tile's upper triangle what `divide_strip` makes of the sum.
  INLINE void divide_rows(Patch<T> u, Patch<T> tile) {
    Strip<T>&a = shared.right[0], &halfway = shared.right[1];
    sum.copy_strip(0, a);
    stream(u.rows, triangle_fetcher<true>(u), [&](int strip, int stage) {
      divide_strip(a, shared.left[stage], strip * STRIP_ROWS, halfway, tile);
      __syncthreads();
      sum.template subtract<true>(shared.left[stage], halfway, strip + 1);
      sum.template subtract<true>(halfway, shared.left[stage], strip + 1);
      sum.copy_strip(strip + 1, a);
    });
  }

 private:
  template <bool ALONG_ROWS>
  INLINE auto triangle_fetcher(Patch<T> u) {
    return [this, u](int top, int stage) {
      shared.left[stage].template fetch<ALONG_ROWS, true>(u, top);
    };
  }

  // Calls use(strip, stage) once the copies of fetch(top, stage) have landed, after a barrier.
  template <class Fetch, class Use>
  static INLINE void stream(int rows, Fetch fetch, Use use) {
#pragma unroll 1
    for (int strip = 1 - DEPTH; strip * STRIP_ROWS < rows; ++strip) {
      if (strip >= 0) finish_copy_groups<DEPTH - 2>(), __syncthreads();
      const unsigned ahead = strip + DEPTH - 1;
      if (ahead * STRIP_ROWS < rows) fetch(ahead * STRIP_ROWS, ahead % DEPTH);
      end_copy_group();
      if (strip >= 0) use(strip, unsigned(strip) % DEPTH);
    }
    __syncthreads();
  }
};
