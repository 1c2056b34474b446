// What one warp does with a triangle of at most 32 rows: factor it, solve with it, and divide a
// Hermitian matrix by it from both sides (LAPACK: potf2, trsm, sygs2).
//
// A lane keeps its column in registers. Each step finishes the top entry, and its update of the
// others also moves them up by one. So every step has the same code, and the loops stay rolled:
// unrolled, they would spend longer on fetching their instructions than on running them.
#pragma once
#include "common/collectives.cuh"
#include "scaling/powers.cuh"

using namespace shapes::Definite;

// In shared memory. A step reads past the end of its row, for entries that it then never uses.
template <class T>
using Square = T[BLOCK + 1][BLOCK + 1];
template <class T>
using Column = T[BLOCK];

// Calls step(k, height) for each k below n, with a constant height that holds the rows from k on.
template <class Step>
INLINE void for_each_step(int n, Step step) {
  int k = 0;
#pragma unroll 1
  for (; n - k > BLOCK / 2; ++k) step(k, BLOCK);
#pragma unroll 1
  for (; n - k > BLOCK / 4; ++k) step(k, BLOCK / 2);
#pragma unroll 1
  for (; k < n; ++k) step(k, BLOCK / 4);
}

// Takes conj(row[i]) x from the entries, and moves them up by SHIFT.
template <int SHIFT = 1, class T>
INLINE void eliminate(Column<T>& own, const T* row, T x, int height) {
  const T negated =
      each_part(x, [](RealOf<T> part) { return multiply_no_ftz(part, RealOf<T>(-1)); });
#pragma unroll
  for (int i = 0; i < BLOCK - 1; ++i)
    if (i < height - 1) own[i] = fma_no_ftz(conj(row[i]), negated, own[i + SHIFT]);
}

// As `divide`, given nearly 1 / by. x may be subnormal, as an unknown can be beside large ones.
template <class T>
INLINE T divided(T x, RealOf<T> by, RealOf<T> inverse) {
  return each_part(x, [=](RealOf<T> part) {
    const RealOf<T> q = multiply_no_ftz(part, inverse);
    return fma_no_ftz(fma_no_ftz(q, -by, part), inverse, q);
  });
}

// Row i of the column is entry(i).
template <class T, class Entry>
INLINE void fill_column(Column<T>& own, int n, Entry entry) {
#pragma unroll
  for (int i = 0; i < BLOCK; ++i) own[i] = i < n ? entry(i) : T(0);
}

// The solves find the reciprocals of U's diagonal in the spare column.
template <class T>
INLINE void invert_diagonal(Square<T>& u, int n) {
  const int k = lane_index();
  __syncwarp();
  if (k < n) u[k][BLOCK] = reciprocal(real(u[k][k]));
  __syncwarp();
}

// Overwrites the upper triangle with U, where it held U^H U. Returns 0, or the failing minor.
template <class T>
INLINE int factor_in_warp(Square<T>& u, int n) {
  using Real = RealOf<T>;
  const int j = lane_index();
  Column<T> own;
  __syncwarp();
  fill_column(own, n, [&](int i) { return u[i][j]; });
  Real diagonal = real(own[0]);  // the next pivot does not wait for shared memory
  int failed = 0;
  for_each_step(n, [&](int k, int height) {
    const Real pivot = from_lane(diagonal, k), root = square_root(pivot);
    if (!failed && !(pivot >= power_of_two<Real>(1 - Traits<T>::BIAS) && root > 0)) failed = k + 1;
    const T entry = j == k ? T(root) : divided(own[0], root, inverse_sqrt(pivot));
    diagonal = real(fma(-conj(entry), entry, own[1]));
    if (j >= k) u[k][j] = entry;
    __syncwarp();
    eliminate(own, &u[k][k] + 1, entry, height);
  });
  invert_diagonal(u, n);
  return failed;
}

// Loads U for `substitute`, from entry(i, j). To solve with U and not with U^H, the rows of the
// system are taken in reverse: U^H with its rows and columns in reverse is then upper triangular.
template <bool ADJOINT, class T, class Entry>
INLINE void load_triangle(Square<T>& u, int n, Entry entry) {
  const int j = lane_index();
#pragma unroll 16
  for (int i = 0; i < BLOCK; ++i)
    if (i <= j && j < n) {
      const T x = entry(i, j);
      (ADJOINT ? u[i][j] : u[n - 1 - j][n - 1 - i]) = ADJOINT ? x : conj(x);
    }
  invert_diagonal(u, n);
}

// Solves U^H x = own, and calls emit(k, x[k]) from the top down.
template <class T, class Emit>
INLINE void substitute(const Square<T>& u, int n, Column<T>& own, Emit emit) {
  for_each_step(n, [&](int k, int height) {
    const T x = divided(own[0], real(u[k][k]), real(u[k][BLOCK]));
    emit(k, x);
    eliminate(own, &u[k][k] + 1, x, height);
  });
}

// Overwrites a, whose upper triangle holds A, with all of U^-H A U^-1. See
// stedc/definite/pencil.py.
template <class T>
INLINE void divide_in_warp(Square<T>& a, const Square<T>& u, int n) {
  using Real = RealOf<T>;
  const int j = lane_index();
  Column<T> own;
  __syncwarp();
  fill_column(own, n, [&](int i) { return a[i][j]; });
  Real own_diagonal = 0;
  // Row k becomes that of U^-H A, less half of what its diagonal entry takes from it.
  for_each_step(n, [&](int k, int height) {
    const Real inverse = real(u[k][BLOCK]);
    const Real diagonal = from_lane(real(own[0]), k) * inverse * inverse;
    const T coupling = u[k][j], halfway = fma(-diagonal / 2, coupling, inverse * own[0]);
    if (j == k) own_diagonal = diagonal;
    if (j >= k) a[k][j] = halfway;
    __syncwarp();
    eliminate(own, &u[k][k] + 1, halfway, height);
    eliminate<0>(own, &a[k][k] + 1, coupling, height);
  });
  // Less the other half and divided by U from the right, row j is column j below the diagonal.
  fill_column(own, n,
              [&](int i) { return i > j ? conj(fma(-own_diagonal / 2, u[j][i], a[j][i])) : T(0); });
  __syncwarp();
  substitute(u, n, own, [&](int i, T x) {
    if (i > j) a[i][j] = x, a[j][i] = conj(x);
  });
  a[j][j] = own_diagonal;
  __syncwarp();
}
