// What one warp does with a triangle of at most 32 rows: factor it, solve with it, and divide a
// Hermitian matrix by it from both sides (LAPACK: potf2, trsm, sygs2).
//
// A lane keeps one column in registers. Each step finishes the column's top entry, and its update
// of the other entries also moves them up by one register. So every step has the same code, and the
// loops stay rolled. Unrolled, they would take longer to fetch their instructions than to run them.
#pragma once
#include "common/collectives.cuh"
#include "scaling/powers.cuh"

using namespace shapes::Definite;

// In shared memory. Each diagonal entry starts a 16-byte vector, and the rows have a spare entry. A
// step reads past the end of its row, for entries that it then never uses.
template <class T, int SIZE = BLOCK>
struct alignas(16) Square {
  static constexpr int WIDTH = SIZE + (sizeof(T) == 4 ? 3 : 1);
  T entries[(SIZE + 1) * WIDTH];

  INLINE T* operator[](int row) { return entries + row * WIDTH; }
  INLINE const T* operator[](int row) const { return entries + row * WIDTH; }
};
template <class T, int SIZE = BLOCK>
using Column = T[SIZE];

// With a SIZE below 32, the warp works on several triangles, each in that many lanes.
template <int SIZE>
INLINE int column_index() {
  return threadIdx.x % SIZE;
}
template <int SIZE, class T>
INLINE T from_column(T x, int k) {
  return from_lane(x, lane_index() / SIZE * SIZE + k);
}

// Calls step(k, height) for each k below n, with a constant height that holds the rows from k on.
template <int SIZE, class Step>
INLINE void for_each_step(int n, Step step) {
  int k = 0;
#pragma unroll 1
  for (; SIZE > 16 && n - k > 16; ++k) step(k, 32);
#pragma unroll 1
  for (; SIZE > 8 && n - k > 8; ++k) step(k, 16);
#pragma unroll 1
  for (; k < n; ++k) step(k, 8);
}

// Takes x times the conjugate of row k, beyond its diagonal, from the entries, which move up by
// SHIFT.
template <int SHIFT = 1, class T, int SIZE>
INLINE void eliminate(Column<T, SIZE>& own, const Square<T, SIZE>& square, int k, T x, int height) {
  constexpr int LENGTH = Vector<T>::LENGTH;
  const auto* row = reinterpret_cast<const Vector<T>*>(square[k] + k);
  const T negated =
      each_part(x, [](RealOf<T> part) { return multiply_no_ftz(part, RealOf<T>(-1)); });
#pragma unroll
  for (int first = 0; first < SIZE; first += LENGTH) {
    if (first >= height) break;
    const Vector<T> vector = row[first / LENGTH];
#pragma unroll
    for (int i = first; i < first + LENGTH; ++i)
      if (i > 0)
        own[i - 1] = fma_no_ftz(conj(vector.entries[i - first]), negated, own[i - 1 + SHIFT]);
  }
}

// As `divide`, given nearly 1 / by. x may be subnormal, as an unknown can be beside large ones.
template <class T>
INLINE T divided(T x, RealOf<T> by, RealOf<T> inverse) {
  return each_part(x, [=](RealOf<T> part) {
    const RealOf<T> q = multiply_no_ftz(part, inverse);
    return fma_no_ftz(fma_no_ftz(q, -by, part), inverse, q);
  });
}

// What a Cholesky factorisation divides a row by.
template <class Real>
struct Pivot {
  Real value, root, inverse;

  INLINE explicit Pivot(Real x) : value(x), root(square_root(x)), inverse(inverse_sqrt(x)) {}
  INLINE bool is_positive() const {
    return value >= power_of_two<Real>(1 - Traits<Real>::BIAS) && root > 0;
  }
};

// Row i of the column is entry(i).
template <class T, int SIZE, class Entry>
INLINE void fill_column(Column<T, SIZE>& own, int n, Entry entry) {
#pragma unroll
  for (int i = 0; i < SIZE; ++i) own[i] = i < n ? entry(i) : T(0);
}

// The same from global memory, with all loads in flight together.
template <class T, int SIZE>
INLINE void load_column(Column<T, SIZE>& own, int n, const T* top, int stride) {
#pragma unroll
  for (int i = 0; i < SIZE; ++i, top += stride) own[i] = i < n ? *top : T(0);
}

template <class T, int SIZE>
INLINE void store_column(const Column<T, SIZE>& own, int n, T* top, int stride) {
#pragma unroll
  for (int i = 0; i < SIZE; ++i, top += stride)
    if (i < n) *top = own[i];
}

// The solves find the reciprocals of U's diagonal in the spare column.
template <class T, int SIZE>
INLINE void invert_diagonal(Square<T, SIZE>& u, int n) {
  const int k = column_index<SIZE>();
  __syncwarp();
  if (k < n) u[k][SIZE] = reciprocal(real(u[k][k]));
  __syncwarp();
}

// Overwrites the upper triangle with U, where it held U^H U. Returns 0, or the failing minor.
template <class T, int SIZE>
INLINE int factor_in_warp(Square<T, SIZE>& u, int n) {
  using Real = RealOf<T>;
  const int j = column_index<SIZE>();
  Column<T, SIZE> own;
  __syncwarp();
  fill_column(own, n, [&](int i) { return u[i][j]; });
  // Each pivot's root is started a step early, so that the updates fill its long wait.
  Pivot<Real> pivot(from_column<SIZE>(real(own[0]), 0));
  int failed = 0;
  for_each_step<SIZE>(n, [&](int k, int height) {
    failed = failed || pivot.is_positive() ? failed : k + 1;
    const T entry = j == k ? T(pivot.root) : divided(own[0], pivot.root, pivot.inverse);
    if (j >= k) u[k][j] = entry;
    const Real next = from_column<SIZE>(real(fma(-conj(entry), entry, own[1])), k + 1);
    __syncwarp();
    pivot = Pivot<Real>(next);
    eliminate(own, u, k, entry, height);
  });
  invert_diagonal(u, n);
  return failed;
}

// Loads U for `substitute`. To solve with U and not with U^H, the system's rows are taken in
// reverse, which makes U lower triangular.
template <bool ADJOINT, class T, int SIZE>
INLINE void load_triangle(Square<T, SIZE>& u, int n, const T* first, int stride) {
  const int j = column_index<SIZE>(), rows = j < n ? j + 1 : 0;
  Column<T, SIZE> own;
  load_column(own, rows, first + j, stride);
  __syncwarp();  // or the compiler would put each load beside its store
#pragma unroll
  for (int i = 0; i < SIZE && !ADJOINT; ++i) own[i] = conj(own[i]);
  store_column(own, rows, ADJOINT ? u[0] + j : u[n - rows] + n - 1, ADJOINT ? u.WIDTH : -1);
  invert_diagonal(u, n);
}

// Solves U^H x = own, and calls emit(k, x[k]) from the top down.
template <class T, int SIZE, class Emit>
INLINE void substitute(const Square<T, SIZE>& u, int n, Column<T, SIZE>& own, Emit emit) {
  for_each_step<SIZE>(n, [&](int k, int height) {
    const T x = divided(own[0], real(u[k][k]), real(u[k][SIZE]));
    emit(k, x);
    eliminate(own, u, k, x, height);
  });
}

// Solves U^H x = b, or U x = b, for one column, with entry i of each in lane i.
template <bool ADJOINT, class T>
INLINE T solve_in_lanes(const Square<T>& u, int n, T x) {
  const int i = lane_index();
  const RealOf<T> diagonal = real(u[i][i]), inverse = real(u[i][BLOCK]);
#pragma unroll 8
  for (int step = 0; step < n; ++step) {
    const int k = ADJOINT ? step : n - 1 - step;
    const T coefficient = ADJOINT ? -conj(u[k][i]) : -u[i][k];
    const T updated = fma_no_ftz(coefficient, from_lane(divided(x, diagonal, inverse), k), x);
    x = (ADJOINT ? i > k : i < k) ? updated : x;
  }
  return i < n ? divided(x, diagonal, inverse) : T(0);
}

// Overwrites a, whose upper triangle holds A, with all of U^-H A U^-1.
template <class T, int SIZE>
INLINE void divide_in_warp(Square<T, SIZE>& a, const Square<T, SIZE>& u, int n) {
  using Real = RealOf<T>;
  const int j = column_index<SIZE>();
  Column<T, SIZE> own;
  __syncwarp();
  fill_column(own, n, [&](int i) { return a[i][j]; });
  Real own_diagonal = 0;
  // Row k becomes that of U^-H A, less half of what its diagonal entry takes from it.
  for_each_step<SIZE>(n, [&](int k, int height) {
    const Real inverse = real(u[k][SIZE]);
    const Real diagonal = from_column<SIZE>(real(own[0]), k) * inverse * inverse;
    const T coupling = u[k][j], halfway = fma(-diagonal / 2, coupling, inverse * own[0]);
    if (j == k) own_diagonal = diagonal;
    if (j >= k) a[k][j] = halfway;
    __syncwarp();
    eliminate(own, u, k, halfway, height);
    eliminate<0>(own, a, k, coupling, height);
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
