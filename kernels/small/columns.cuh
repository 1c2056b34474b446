// A small matrix in the registers of a group of lanes, with two columns in each lane.
//
//            pair 0   pair 1   pair 2        A lane has ROWS rows of the columns `pair` and
//           ┌────────┬────────┬────────┐     `pair + pairs`. Only ROWS is a template argument,
//   part 0  │ lane 0 │ lane 2 │ lane 4 │     so a few specialisations serve every shape.
//   part 1  │ lane 1 │ lane 3 │ lane 5 │
//           └────────┴────────┴────────┘
//
// Two columns make a *pair*, and their rows are cut into *parts* of ROWS rows. A warp holds as many
// groups as fit. The lanes left over repeat the work of others, and store nothing.
#pragma once
#include "common/collectives.cuh"
#include "scaling/powers.cuh"
#include "tridiag/householder.cuh"

struct ColumnLayout {
  Offset groups, pairs, part_bits;       // of a warp, of a group, and the logarithm of its parts
  Offset column_entries, group_entries;  // the strides in shared memory
};

struct ColumnGroup {
  int pairs, parts, lanes;
  int index, first_lane, rank, pair, part;
  bool stores;

  INLINE ColumnGroup(ColumnLayout layout, int groups)
      : pairs(layout.pairs), parts(1 << layout.part_bits), lanes(pairs * parts) {
    const int quotient = (lane_index() + 0.5f) * reciprocal(float(lanes));
    stores = quotient < groups, index = stores ? quotient : 0;
    first_lane = index * lanes, rank = lane_index() - quotient * lanes;
    pair = rank >> layout.part_bits, part = rank & (parts - 1);
  }

  INLINE int column(int c) const { return pair + c * pairs; }

  // The lane that is `step` further on, around the group.
  INLINE int lane_after(int step) const {
    return first_lane + rank + step - (rank + step < lanes ? 0 : lanes);
  }

  template <class T>
  INLINE T maximum(T x) const {
#pragma unroll 1
    for (int step = 1; step < lanes; step *= 2)
      x = max(x, __shfl_sync(ALL_LANES, x, lane_after(step)));
    return x;
  }

  INLINE bool any(bool x) const {
    return __ballot_sync(ALL_LANES, x) >> first_lane << (32 - lanes);
  }

  // Adds each value over the parts of a column.
  template <class... T>
  INLINE void sum_parts(T&... values) const {
#pragma unroll 1
    for (int flip = 1; flip < parts; flip *= 2)
      ((values = values + from_partner(values, flip)), ...);
  }
};

template <class T, int ROWS>
struct Columns {
  using Real = RealOf<T>;
  static constexpr int RUN = ROWS < 8 ? ROWS : 8;  // rows that are skipped at a time
  static constexpr int VECTOR = Vector<T>::LENGTH;
  static_assert(ROWS % RUN == 0 && RUN % VECTOR == 0);

  const ColumnGroup group;
  T* const tile;  // a column for each of the group's, `stride` entries apart
  const int stride;
  T z[2][ROWS];

  INLINE int top() const { return group.part * ROWS; }
  INLINE Vector<T>* part_of(int column) const {
    return reinterpret_cast<Vector<T>*>(tile + column * stride + top());
  }

  // visit(r) for the lane's rows. It may leave out the matrix's rows outside first … end - 1. With
  // a `first` of 0, all lanes leave out the same r.
  template <class Visit>
  INLINE void for_rows(int first, int end, Visit visit) const {
#pragma unroll
    for (int run = 0; run < ROWS; run += RUN) {
      if (ROWS > RUN && ((run > 0 && run >= end) || (first > 0 && top() + run + RUN <= first)))
        continue;
#pragma unroll
      for (int r = run; r < run + RUN; ++r) visit(r);
    }
  }

  // The same as visit(r, entry), with the entries of a column of the tile.
  template <class Visit>
  INLINE void for_entries(int column, int first, int end, Visit visit) const {
    const Vector<T>* const part = part_of(column);
    Vector<T> loaded;
    for_rows(first, end, [&](int r) {
      if (r % VECTOR == 0) loaded = part[r / VECTOR];
      visit(r, loaded.entries[r % VECTOR]);
    });
  }

  // From entries at first[c * across + r * down], for the lane's rows and columns that exist. The
  // others are zero.
  template <class Stride>
  INLINE void load(const T* first, Stride down, Stride across, int rows, int columns) {
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      const int own_rows = group.column(c) < columns ? rows - top() : 0;
      const T* entry = first + c * across;
#pragma unroll
      for (int r = 0; r < ROWS; ++r, entry += down) z[c][r] = r < own_rows ? *entry : T(0);
    }
  }

  // From the first n rows and columns of the tile.
  INLINE void load_square(int n) {
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      const int own_rows = opaque(group.column(c) < n ? n - top() : 0);
      for_entries(group.column(c), 0, ROWS, [&](int r, T x) { z[c][r] = r < own_rows ? x : T(0); });
    }
  }

  INLINE void store(int c, int column) const {
    if (!group.stores) return;
    Vector<T> gathered;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      gathered.entries[r % VECTOR] = z[c][r];
      if ((r + 1) % VECTOR == 0) part_of(column)[r / VECTOR] = gathered;
    }
  }

  // Copies one column of the matrix to a column of the tile.
  INLINE void share(int from, int to) const {
    if (from == group.column(0)) store(0, to);
    if (from == group.column(1)) store(1, to);
    __syncwarp();
  }

  INLINE void sum_squares(int rows, Real (&squares)[2]) const {
    squares[0] = squares[1] = 0;
    for_rows(0, rows, [&](int r) {
      squares[0] = add_square(z[0][r], squares[0]), squares[1] = add_square(z[1][r], squares[1]);
    });
    group.sum_parts(squares[0], squares[1]);
  }

  // z -= weight x x^H z, for the column x of the tile, which is zero outside the rows first … end
  // - 1. Leaves x^H z in `dots`.
  INLINE void subtract_along(int column, T weight, int first, int end, T (&dots)[2]) {
    dots[0] = dots[1] = 0;
    for_entries(column, first, end, [&](int r, T x) {
      dots[0] = fma(conj(x), z[0][r], dots[0]), dots[1] = fma(conj(x), z[1][r], dots[1]);
    });
    group.sum_parts(dots[0], dots[1]);
    const T factors[] = {-weight * dots[0], -weight * dots[1]};
    for_entries(column, first, end, [&](int r, T x) {
      z[0][r] = fma(x, factors[0], z[0][r]), z[1][r] = fma(x, factors[1], z[1][r]);
    });
  }

  // Householder QR of the first n columns (LAPACK: geqr2). Reflector k is I - weights[k] x x^H, for
  // column k of the tile. `diagonal` gets that of R.
  INLINE void factor(int rows, int n, T* weights, Real* diagonal) {
#pragma unroll 1
    for (int k = 0; k < n; ++k) {
      T* const x = tile + k * stride;
      share(k, k);
      const T alpha = x[k];
      __syncwarp();
#pragma unroll 1
      for (int i = group.rank; i <= k && group.stores; i += group.lanes) x[i] = 0;
      __syncwarp();
      Real squares = 0;
      for_entries(k, k, rows, [&](int, T entry) { squares = add_square(entry, squares); });
      group.sum_parts(squares);
      const Reflector<T> h(alpha, squares);
      const T weight = h.weight_without_scale();
      __syncwarp();
      if (group.stores && group.rank == 0)
        x[k] = alpha - T(h.beta), weights[k] = weight, diagonal[k] = h.beta;
      __syncwarp();
      T dots[2];
      if (k + 1 < n) subtract_along(k, conj(weight), k, rows, dots);
    }
  }

  // The columns of that Q from `first` on (LAPACK: org2r).
  INLINE void form_q(int rows, int n, const T* weights, int first) {
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      const int one = opaque(first + group.column(c) - top());
#pragma unroll
      for (int r = 0; r < ROWS; ++r) z[c][r] = r == one ? 1 : 0;
    }
    T dots[2];
#pragma unroll 1
    for (int k = n - 1; k >= 0; --k) subtract_along(k, weights[k], k, rows, dots);
    __syncwarp();
  }
};
