// The *window* of the bulge chase: the part of the band that one block holds in its registers.
//
// A window is [B | D], where D is a diagonal block of BANDWIDTH rows, and B the block left of it.
// Four warps hold B, and four hold D, each four as a grid of DOWN x ACROSS threads:
//
//       warp 0    warp 1    warp 2    warp 3
//      0  …  3 │  0  …  3 │  0  …  3 │  0  …  3      A thread has ROWS rows, DOWN apart,
//      ⋮       │          │          │               and COLUMNS columns, ACROSS apart.
//     28  … 31 │ 28  … 31 │ 28  … 31 │ 28  … 31
//
// After a sweep the window slides one row down the diagonal. No entry moves: the new last row takes
// the registers of the old first row, and the new last column those of the old first column. After
// DOWN sweeps every thread has replaced a row, and all threads rotate their rows by one. They
// rotate their columns after ACROSS sweeps. So the window's first row and column are always at
// index 0 in the registers of some thread.
#pragma once
#include "common/collectives.cuh"
#include "tridiag/two_stage/band.cuh"

using namespace shapes::Chase;
constexpr int SQUARE_WARPS = DOWN * ACROSS / 32, WARP_ACROSS = 32 / DOWN;
constexpr int ROWS = BANDWIDTH / DOWN, COLUMNS = BANDWIDTH / ACROSS, LAST = BANDWIDTH - 1;
static_assert(WINDOW_ENTRIES == (ROWS * COLUMNS + 1) * THREADS);

template <class T>
struct Window {
  using Stored = T[ROWS * COLUMNS + 1][THREADS];

  T a[ROWS][COLUMNS];
  int top, left;  // of the thread's first row and column, less BANDWIDTH if it has had its turn
  int warp = from_lane_zero(warp_index());

  INLINE bool holds_d() const { return warp >= SQUARE_WARPS; }

  INLINE void move_to(int sweep) {
    top = lane_index() / WARP_ACROSS - (sweep & (DOWN - 1));
    left = (warp & (SQUARE_WARPS - 1)) * WARP_ACROSS + lane_index() % WARP_ACROSS -
           (sweep & (ACROSS - 1));
    top = opaque(top), left = opaque(left);
  }
  INLINE int row(int r) const { return (top + r * DOWN) & LAST; }
  INLINE int column(int c) const { return (left + c * ACROSS) & LAST; }
  // x[row(r)] and x[column(c)], from one address for all but the first.
  template <class Entry>
  INLINE Entry& of_row(Entry* x, int r) const {
    return r > 0 ? x[top + r * DOWN] : x[row(0)];
  }
  template <class Entry>
  INLINE Entry& of_column(Entry* x, int c) const {
    return c > 0 ? x[left + c * ACROSS] : x[column(0)];
  }

  // visit(entry, index, row, column), where D's columns follow B's.
  template <class Visit>
  INLINE void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; ++i)
      visit(a[i / COLUMNS][i % COLUMNS], i, row(i / COLUMNS),
            holds_d() * BANDWIDTH + column(i % COLUMNS));
  }

  // visit(entry, c), in the threads that hold the last row.
  template <class Visit>
  INLINE void for_last_row(Visit visit) {
#pragma unroll
    for (int r = 0; r < ROWS; r += ROWS - 1)
      if (top + r * DOWN == (r > 0 ? LAST : -1))
#pragma unroll
        for (int c = 0; c < COLUMNS; ++c) visit(a[r][c], c);
  }
  template <class Visit>
  INLINE void for_last_column(Visit visit) {
#pragma unroll
    for (int c = 0; c < COLUMNS; c += COLUMNS - 1)
      if (left + c * ACROSS == (c > 0 ? LAST : -1))
#pragma unroll
        for (int r = 0; r < ROWS; ++r) visit(a[r][c], r);
  }

  INLINE void copy_first_column(T* to) const {
    if (left == 0)
#pragma unroll
      for (int r = 0; r < ROWS; ++r) of_row(to, r) = a[r][0];
  }

  // Adds the threads' parts of one number for each column. A column lies in one warp.
  INLINE void sum_columns(T (&parts)[COLUMNS], T* sums) const {
    group_sums<DOWN, COLUMNS, WARP_ACROSS>(parts, [&](int c, T sum) { sums[column(c)] = sum; });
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
    if (sweep % DOWN) return;
    __syncwarp();  // or the compiler would do without the branch, and select every entry every time
    sweep % ACROSS ? rotate<0>() : rotate<1>();
  }

  template <int LEFT>
  INLINE void rotate() {
    const Window old = *this;
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) a[r][c] = old.a[(r + 1) % ROWS][(c + LEFT) % COLUMNS];
  }
};
