// One tile of a Cholesky factor, and one of a pencil's standard form. `work.sum` starts as the tile
// of the input, and of_i and of_j follow the columns i and j of the result.
#pragma once
#include "definite/dataflow.cuh"

// Tile (i, j) of U, for i <= j (LAPACK: potrf). Returns 0, or the minor that fails within it.
template <class T>
INLINE int factor_tile(TileWork<T>& work, Patches<T> u, int i, int j, Progress of_i,
                       Progress of_j) {
  for (int k = 0; k < i; ++k) {
    of_i.await(k + 1), of_j.await(k + 1);
    work.sum.template subtract<true>(u(k, i), u(k, j));
  }
  if (i < j) {
    of_i.await(i + 1);
    u(i, i).template as_triangle<true>(work.shared.triangle);
    work.template solve_into<true>(u(i, j));
    return 0;
  }
  Square<T>& square = work.as_square();
  const int failed = factor_in_warp(square, u(i, i).rows);
  u(i, i).fill_from(square);
  return failed;
}

// For the diagonal tile from row `first` on. `info` keeps the matrix's first failure.
INLINE void note_minor(int failed, int first, int& info) {
  if (lane_index() == 0 && (first == 0 || (failed && info == 0)))
    info = failed ? first + failed : 0;
}

// Tile (i, j) of U^-H A U^-1, from the upper triangle of A to the lower one (LAPACK: sygst).
//
// This is the recursion of stedc/definite/pencil.py, a row of tiles at a time. The tiles above the
// diagonal are left halfway, as W. Those below it are the result C:
//
//     i <= j:  S = A(i, j) - sum over k < i of U(k, i)^H W(k, j) + W(k, i)^H U(k, j)
//     i == j:  C(i, i) = U(i, i)^-H S U(i, i)^-1
//     i <  j:  W(i, j) = U(i, i)^-H S - C(i, i) U(i, j) / 2
//     i >  j:  C(i, j) = U(i, i)^-H (W(j, i)^H - U(j, i)^H C(j, j) / 2
//                                    - sum over j < k < i of U(k, i)^H C(k, j))
//
// A tile below the diagonal starts its own sum. await_u(k) returns once row k of U can be read.
template <class T, class Await>
INLINE void divide_tile(TileWork<T>& work, Patches<T> a, Patches<T> u, int i, int j, Progress of_i,
                        Progress of_j, Await await_u) {
  const Patch<T> own = a(i, j);
  if (i > j) {
    of_i.await(j + 1);
    work.sum.start([halfway = a(j, i)](int row, int column) { return conj(halfway(column, row)); });
  }
  const auto subtract = [&](int k) {
    await_u(k);
    u(k, i).prefetch(), u(k, j).prefetch();
    of_j.await(k + 1);
    work.sum.template subtract<true>(u(k, i), a(k, j), k == j ? 0.5f : 1);
    if (i > j) return;
    of_i.await(k + 1);
    work.sum.template subtract<true>(a(k, i), u(k, j));
  };
  // U's diagonal tile is loaded ahead of the last product, which is the one that must wait.
  for (int k = i > j ? j : 0; k < i - 1; ++k) subtract(k);
  await_u(i);
  u(i, i).template as_triangle<true>(work.shared.triangle);
  if (i > 0) subtract(i - 1);
  if (i == j) {
    Square<T>& square = work.as_square();
    divide_in_warp(square, work.shared.triangle, own.rows);
    own.fill_from(square);
    return;
  }
  work.template solve_into<true>(own);
  if (i > j) return;
  __syncwarp();
  work.sum.start(own);
  of_i.await(i + 1);
  work.sum.template subtract<true>(a(i, i), u(i, j), 0.5f);
  work.sum.for_each([&](int row, int column, T x) { own.set(row, column, x); });
}
