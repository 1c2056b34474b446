// The entries that one thread holds of a matrix's lower triangle, which form a triangle too. Its
// short upper rows are in registers, and its long lower rows in shared memory. The tile moves up as
// the reduction shrinks the matrix, so the rows in shared memory are the first to fall out of use.
#pragma once
#include "common/scalars.cuh"

// The entries of a tile above row r.
INLINE constexpr int entries_above(int r, int patch_rows) {
  return r / patch_rows * (r / patch_rows + 1) / 2 * patch_rows +
         r % patch_rows * (r / patch_rows + 1);
}

// The vectors of a tile that are in shared memory.
INLINE constexpr int spilled_vectors(int entry_bytes, int rows, int held_rows, int patch_rows) {
  return ceil_div(
      (entries_above(rows, patch_rows) - entries_above(held_rows, patch_rows)) * entry_bytes, 16);
}

template <class T, class Team>
struct TriangleTile {
  static constexpr int HELD = Team::HELD_ROWS, PATCH_ROWS = Team::PATCH_ROWS,
                       LENGTH = Vector<T>::LENGTH;
  static constexpr int VECTORS = spilled_vectors(sizeof(T), Team::ROWS, HELD, PATCH_ROWS);
  using Shared = Vector<T>[VECTORS ? VECTORS * Team::THREADS : 1];

  // Rows are template arguments, since the compiler will not unroll a loop over them all.
  template <int R>
  static constexpr int LAST = R / PATCH_ROWS;  // column
  template <int R>
  static constexpr int SPILLED_BEFORE =
      entries_above(R, PATCH_ROWS) - entries_above(HELD, PATCH_ROWS);

  Vector<T>* const spilled;  // from this thread's first on
  T held[HELD][Team::COLUMNS];

  template <int R>
  INLINE T& at(unsigned c) {
    if constexpr (R < HELD)
      return held[R][c];
    else
      return spilled[(SPILLED_BEFORE<R> + c) / LENGTH * Team::THREADS]
          .entries[(SPILLED_BEFORE<R> + c) % LENGTH];
  }

  // It arrives in finish_copies.
  template <int R>
  INLINE void fetch(int c, bool exists, const T* global) {
    if constexpr (R < HELD)
      held[R][c] = exists ? *global : T(0);
    else
      start_copy_if(exists, &at<R>(c), global);
  }

  // Calls f(c, entry) along row R, and keeps what that does to the entry if it CHANGES.
  template <int R, bool CHANGES = false, class F>
  INLINE void visit(F f) {
    if constexpr (R < HELD) {
#pragma unroll
      for (int c = 0; c <= LAST<R>; ++c) f(c, held[R][c]);
    } else {
      constexpr int FIRST = SPILLED_BEFORE<R>, END = SPILLED_BEFORE<R + 1>;
#pragma unroll
      for (int start = FIRST / LENGTH * LENGTH; start < END; start += LENGTH) {
        Vector<T> vector = spilled[start / LENGTH * Team::THREADS];
#pragma unroll
        for (int k = 0; k < LENGTH; ++k)
          if (FIRST <= start + k && start + k < END) f(start + k - FIRST, vector.entries[k]);
        if (CHANGES) spilled[start / LENGTH * Team::THREADS] = vector;
      }
    }
  }
};
