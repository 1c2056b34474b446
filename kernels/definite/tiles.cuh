// A block forms tile (i, j) of a Cholesky factor, or of a pencil's standard form. `work.sum` starts
// as that tile of the input. of_i and of_j count the finished tiles in columns i and j of the
// result.
#pragma once
#include "definite/tile_work.cuh"

// Tile (i, j) of U, for i <= j (LAPACK: potrf). The rows of u start at row `start` of the matrix,
// whose first failing minor is kept in `info`. `column` holds the tiles of column j. If that lies
// beyond the matrix and holds right-hand sides X, the same steps give U^-H X.
template <class T>
INLINE void factor_tile(TileWork<T>& work, Patch<T> u, Patch<T> column, int i, int j, Progress of_i,
                        Progress of_j, int start, int& info) {
  const Patch<T> own = column.tile(i, 0);
  for (int k = 0; k < i; ++k) {
    of_i.await(k + 1), of_j.await(k + 1);
    work.template subtract<true>(u.tile(k, i), column.tile(k, 0));
  }
  if (i < j) {
    of_i.await(i + 1);
    work.template solve<true>(u.tile(i, i),
                              [&](int row, int place, T x) { own.set(row, place, x); });
    return;
  }
  const int failed = work.factor(own), first = start + i * TILE_SIDE;
  if (threadIdx.x == 0 && (first == 0 || (failed && info == 0))) info = failed ? first + failed : 0;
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
INLINE void divide_tile(TileWork<T>& work, Patch<T> a, Patch<T> u, int i, int j, Progress of_i,
                        Progress of_j, Await await_u) {
  const Patch<T> own = a.tile(i, j);
  for (int k = 0; i <= j && k < 2 * i; ++k) {
    const bool of_w = k % 2;
    await_u(k / 2), of_j.await(k / 2 + 1), of_i.await(of_w ? k / 2 + 1 : 0);
    work.template subtract<true>((of_w ? a : u).tile(k / 2, i), (of_w ? u : a).tile(k / 2, j));
  }
  if (i == j) await_u(i), work.divide_rows(u.tile(i, i), own);
  if (i > j) of_i.await(j + 1);
  if (i >= j) {
    const Patch<T> halfway = a.tile(j, i);
    work.sum.start(own.rows, own.columns, false, [&](int row, int column) {
      return i > j || row > column ? conj(halfway(column, row)) : T(0);
    });
  }
  for (int k = j; k < i; ++k) {
    await_u(k), of_j.await(k + 1);
    work.template subtract<true>(u.tile(k, i), a.tile(k, j), k == j ? 0.5f : 1);
  }
  await_u(i);
  work.template solve<true>(u.tile(i, i), [&](int row, int column, T x) {
    if (i != j || row > column) own.set(row, column, x);
    if (i == j && row > column) own.set(column, row, conj(x));
  });
  if (i >= j) return;
  work.sum.start(own);
  of_i.await(i + 1);
  work.template subtract<true>(a.tile(i, i), u.tile(i, j), 0.5f);
  work.sum.for_each([&](int row, int column, T x) { own.set(row, column, x); });
}
