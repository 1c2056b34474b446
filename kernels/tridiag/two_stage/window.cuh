// One position's part of the band in the chase, in a block's registers.
//
// It is [B | D]: D is the diagonal block of BANDWIDTH rows, and B the block left of it. Threads
// form a SIDE x SIDE grid, and each holds OWN x OWN entries of both, SIDE apart. After a sweep the
// window slides one row down the diagonal. Only the threads of its first row and column then move
// entries, each among its own registers, and take the last row or column in turn.
#pragma once
#include "tridiag/two_stage/band.cuh"

constexpr int SIDE = 16, THREADS = SIDE * SIDE, OWN = BANDWIDTH / SIDE, LAST = BANDWIDTH - 1;
constexpr int WINDOW_ENTRIES = (2 * OWN * OWN + 1) * THREADS;

template <class T>
struct Window {
  using Stored = T[2 * OWN * OWN + 1][THREADS];

  T b[OWN][OWN], d[OWN][OWN];
  RealOf<T> beta;  // of this position's last reflector
  int sweep;

  INLINE int row(int r) const { return r * SIDE + (threadIdx.x / SIDE - sweep) % SIDE; }
  INLINE int column(int c) const { return c * SIDE + (threadIdx.x - sweep) % SIDE; }

  // visit(entry, index, row, column), where D's columns follow B's.
  template <class Visit>
  INLINE void for_each(Visit visit) {
#pragma unroll
    for (int r = 0; r < OWN; ++r)
#pragma unroll
      for (int c = 0; c < OWN; ++c) {
        visit(b[r][c], r * OWN + c, row(r), column(c));
        visit(d[r][c], (OWN + r) * OWN + c, row(r), BANDWIDTH + column(c));
      }
  }

  INLINE void fill(const T* band, int n, int width, int position) {
    for_each([&](T& entry, int, int r, int c) {
      const int i = 1 + position * BANDWIDTH + r, j = 1 + (position - 1) * BANDWIDTH + c;
      const int low = min(i, j), high = max(i, j);
      entry = low >= 0 && high < n && high - low < width ? band[Offset(low) * width + high - low]
                                                         : T(0);
      if (i < j) entry = conj(entry);
    });
    beta = 1;
  }

  INLINE void store(Stored& stored) {
    for_each([&](T entry, int index, int, int) { stored[index][threadIdx.x] = entry; });
    stored[2 * OWN * OWN][threadIdx.x] = beta;
  }
  INLINE void load(const Stored& stored) {
    for_each([&](T& entry, int index, int, int) { entry = stored[index][threadIdx.x]; });
    beta = real(stored[2 * OWN * OWN][threadIdx.x]);
  }

  // B's new row has one entry, the beta of the position below. A 1 stands in for it.
  INLINE void slide() {
    const bool first_column = column(0) == 0;
    if (first_column)
#pragma unroll
      for (int r = 0; r < OWN; ++r)
#pragma unroll
        for (int c = 0; c < OWN; ++c) b[r][c] = c < OWN - 1 ? b[r][c + 1] : d[r][0];
    if (first_column)
#pragma unroll
      for (int r = 0; r < OWN; ++r)
#pragma unroll
        for (int c = 0; c < OWN - 1; ++c) d[r][c] = d[r][c + 1];
    if (row(0) == 0)
#pragma unroll
      for (int c = 0; c < OWN; ++c) {
#pragma unroll
        for (int r = 0; r < OWN - 1; ++r) b[r][c] = b[r + 1][c], d[r][c] = d[r + 1][c];
        b[OWN - 1][c] = c == OWN - 1 && first_column;
      }
  }

  // Of the row that has left the window below: its beta, and the others from the second on, with
  // its diagonal entry first. They are the new last row, and by symmetry the last column.
  INLINE void take_new_row(RealOf<T> below, const T* entries) {
    const auto in_d = [&](int i) { return entries[(i + 1) % BANDWIDTH]; };
    if (column(OWN - 1) == LAST)
#pragma unroll
      for (int r = 0; r < OWN; ++r) d[r][OWN - 1] = conj(in_d(row(r)));
    if (row(OWN - 1) == LAST)
#pragma unroll
      for (int c = 0; c < OWN; ++c)
        b[OWN - 1][c] = below * b[OWN - 1][c], d[OWN - 1][c] = in_d(column(c));
  }
};
