// One position's part of the band in the chase, in a block's registers.
//
// It is [B | D]: D is the diagonal block of BANDWIDTH rows, and B the block left of it. Four warps
// hold B, and four D, as a grid of DOWN x ACROSS threads:
//
//       warp 0    warp 1    warp 2    warp 3
//      0  …  3 │  0  …  3 │  0  …  3 │  0  …  3      A thread has ROWS rows, DOWN apart,
//      ⋮       │          │          │               and COLUMNS columns, ACROSS apart.
//     28  … 31 │ 28  … 31 │ 28  … 31 │ 28  … 31
//
// After a sweep the window slides one row down the diagonal. No entry moves: the new last row takes
// the registers of the first, and so does the column. Once every thread has had that turn, all
// rotate their registers, so that the first row and column are always the first of some thread.
#pragma once
#include "common/collectives.cuh"
#include "tridiag/two_stage/band.cuh"

constexpr int DOWN = 8, ACROSS = 16, SQUARE_WARPS = DOWN * ACROSS / 32, THREADS = 2 * DOWN * ACROSS;
constexpr int ROWS = BANDWIDTH / DOWN, COLUMNS = BANDWIDTH / ACROSS, LAST = BANDWIDTH - 1;
constexpr int WARP_ACROSS = 32 / DOWN, WINDOW_ENTRIES = (ROWS * COLUMNS + 1) * THREADS;

template <class T>
struct Window {
  using Stored = T[ROWS * COLUMNS + 1][THREADS];

  T a[ROWS][COLUMNS];
  int top, left;  // of the thread's first row and column, less BANDWIDTH if it has had its turn

  static INLINE bool holds_d() { return warp_index() >= SQUARE_WARPS; }

  INLINE void move_to(int sweep) {
    top = lane_index() / WARP_ACROSS - (sweep & (DOWN - 1));
    left = warp_index() % SQUARE_WARPS * WARP_ACROSS + lane_index() % WARP_ACROSS -
           (sweep & (ACROSS - 1));
  }
  INLINE int row(int r) const { return r > 0 ? top + r * DOWN : top & LAST; }
  INLINE int column(int c) const { return c > 0 ? left + c * ACROSS : left & LAST; }
  // The same for an index that is not known to the compiler.
  INLINE int any_row(int r) const { return (top + r * DOWN) & LAST; }
  INLINE int any_column(int c) const { return (left + c * ACROSS) & LAST; }

  // visit(entry, index, row, column), where D's columns follow B's.
  template <class Visit>
  INLINE void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; ++i)
      visit(a[i / COLUMNS][i % COLUMNS], i, row(i / COLUMNS),
            holds_d() * BANDWIDTH + column(i % COLUMNS));
  }

  // visit(entry, column), in the threads that hold the last row.
  template <class Visit>
  INLINE void for_last_row(Visit visit) {
#pragma unroll
    for (int r = 0; r < ROWS; r += ROWS - 1)
      if (row(r) == LAST)
#pragma unroll
        for (int c = 0; c < COLUMNS; ++c) visit(a[r][c], column(c));
  }
  template <class Visit>
  INLINE void for_last_column(Visit visit) {
#pragma unroll
    for (int c = 0; c < COLUMNS; c += COLUMNS - 1)
      if (column(c) == LAST)
#pragma unroll
        for (int r = 0; r < ROWS; ++r) visit(a[r][c], row(r));
  }

  INLINE void copy_first_column(T* to) const {
    if (left == 0)
#pragma unroll
      for (int r = 0; r < ROWS; ++r) to[row(r)] = a[r][0];
  }

  INLINE void fill(const T* band, int n, int width, int position) {
    for_each([&](T& entry, int, int r, int c) {
      const int i = 1 + position * BANDWIDTH + r, j = 1 + (position - 1) * BANDWIDTH + c;
      const int low = min(i, j), high = max(i, j);
      entry = low >= 0 && high < n && high - low < width ? band[Offset(low) * width + high - low]
                                                         : T(0);
      if (i < j) entry = conj(entry);
    });
  }

  // With one more number for each thread.
  INLINE void store(Stored& stored, T more) {
    for_each([&](T entry, int index, int, int) { stored[index][threadIdx.x] = entry; });
    stored[ROWS * COLUMNS][threadIdx.x] = more;
  }
  INLINE T load(const Stored& stored) {
    for_each([&](T& entry, int index, int, int) { entry = stored[index][threadIdx.x]; });
    return stored[ROWS * COLUMNS][threadIdx.x];
  }

  // The new row is zero, and the new column is yet to be set.
  INLINE void slide_to(int sweep) {
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      if (top == 0) a[0][c] = 0;
    if (sweep % DOWN == 0) rotate<1, 0>();
    if (sweep % ACROSS == 0) rotate<0, 1>();
  }

  template <int UP, int LEFT>
  INLINE void rotate() {
    const Window old = *this;
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) a[r][c] = old.a[(r + UP) % ROWS][(c + LEFT) % COLUMNS];
  }
};
