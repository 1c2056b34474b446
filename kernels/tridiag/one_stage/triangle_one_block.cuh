// Reduces columns of a triangle that one block holds: see triangle.cuh.
//
// For each column, all threads multiply x by their tiles. After a barrier the thread that owns an
// index adds up that entry of y = A x, and leaves its entries of the update and of the next x in
// shared memory. After a second barrier all threads update their tiles.
#pragma once
#include "tridiag/one_stage/triangle.cuh"

template <class T, class Team>
struct TriangleInBlock {
  using Real = RealOf<T>;
  static constexpr int THREADS = Team::THREADS, WIDTH = Team::WIDTH;
  static constexpr int ENTRIES = ceil_div(WIDTH, THREADS);  // that one thread owns

  struct Shared {
    TilesShared<T, Team> tiles;
    T x[Team::PADDED_SLOTS], alpha;
    alignas(16) Real dot_parts[4][Team::WARPS];  // xx, xy, and the parts of the head's y
  };

  Shared& shared;
  HeldTriangle<T, Team> triangle;
  T owned[ENTRIES];  // of the column under reduction

  // Calls f(index, entry) for each index that this thread owns.
  template <class F>
  INLINE void for_each_owned(F f) {
#pragma unroll
    for (int m = 0; m < ENTRIES; ++m)
      if (const int i = m * THREADS + threadIdx.x; (m + 1) * THREADS <= WIDTH || i < WIDTH)
        f(i, owned[m]);
  }

  // Returns the entry that the owner keeps.
  INLINE T publish(int i, Advanced<T> found) {
    shared.tiles.updates[i] = found.update, shared.x[i] = found.x;
    return found.entry;
  }

  INLINE void multiply(int head) {
    const auto [xy, head_y] = triangle.multiply(shared.x, head);
    triangle.share_head_column(head);
    Real xx = 0;
    for_each_owned([&](int i, T entry) {
      if (i > head) xx += inner(entry, entry);
      if (i == head) shared.alpha = entry;
    });
    Real dots[] = {xx, xy, real(head_y), imag(head_y)};
    group_sums<32, 4>(dots, [&](int i, Real sum) { shared.dot_parts[i][warp_index()] = sum; });
  }

  INLINE void take_step(int k) {
    const auto total = [&](int i) { return sum_of<Team::WARPS>(shared.dot_parts[i]); };
    const TilesShared<T, Team>& tiles = shared.tiles;
    Products<T> head = {total(2), tiles.head_c(k + 1)};
    if constexpr (IS_COMPLEX<T>) head.y.im = total(3);
    const Step<T> step({shared.alpha, total(0)}, head, total(1));
    for_each_owned([&](int i, T& entry) {
      const unsigned place = Team::place_of(i, triangle.left);
      const T y = tiles.template row_sum<T>(place) + tiles.template column_sum<T>(place);
      const Advanced<T> found = triangle.advance(step, k, i, entry, {y, tiles.c[place]});
      entry = publish(i, found);
      triangle.store_step(step, k, i, found);
    });
  }

  INLINE void reduce(ColumnRange range) {
    triangle.load();
    Team::clear_padding(shared.x);
    for_each_owned([&](int i, T& entry) { entry = publish(i, triangle.begin(i)); });
    __syncthreads();
    triangle.for_each_column(range.steps, [&](int k) {
      multiply(k + 1);
      __syncthreads();
      take_step(k);
      __syncthreads();
      triangle.update();
    });
    for_each_owned([&](int i, T entry) { triangle.hand_over(range, i, entry); });
    triangle.store(range);
  }
};
