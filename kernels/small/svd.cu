// The whole SVD in one launch, by one-sided Jacobi after a pivoted QR (LAPACK: gejsv). It needs no
// workspace. stedc/small_svd.py is its twin, and gives the method.
//
// A block is one warp, and a group of its lanes takes a matrix, as `columns.cuh` draws. The same
// registers hold in turn A, the R^H of its QR factorisation, V, A V and U.
#include "scaling/orient.cuh"
#include "small/columns.cuh"
#include "small/shears.cuh"
#include "small/svd_call.cuh"

template <class T, int ROWS>
struct SmallSvd : Columns<T, ROWS> {
  using Real = RealOf<T>;
  using Base = Columns<T, ROWS>;
  using Base::group, Base::tile, Base::stride, Base::z, Base::top, Base::for_rows;

  const int m, n;
  const T* const input;  // the lane's first column
  const Offset row_stride, pair_stride;

  // Two short arrays follow the tile, each with an entry for every column.
  INLINE T* weights() const { return tile + 2 * group.pairs * stride; }
  INLINE Real* numbers() const { return reinterpret_cast<Real*>(weights() + 2 * group.pairs); }

  INLINE Scaling<T> load_input() {
    this->load(input + top() * row_stride, row_stride, pair_stride, m, n);
    Magnitude<T> largest = 0;
    for_rows(0, m,
             [&](int r) { largest = max(largest, max(magnitude(z[0][r]), magnitude(z[1][r]))); });
    const Scaling<T> scaled(group.maximum(largest), Traits<T>::REDUCTION_EXPONENT);
    for_rows(0, m, [&](int r) { z[0][r] = scaled(z[0][r]), z[1][r] = scaled(z[1][r]); });
    return scaled;
  }

  // The longest column, by the leading bits of its squares. Their last six give way to its index.
  INLINE int longest(const Real (&squares)[2]) const {
    const auto key = [&](int c) {
      return unsigned(magnitude(squares[c]) >> (8 * sizeof(Real) - 32)) / 64 * 64 + 63 -
             group.column(c);
    };
    return 63 - group.maximum(max(key(0), key(1))) % 64;
  }

  // From A to the R^H of modified Gram-Schmidt with pivoting. Column k of the tile holds step k's
  // pivot column, and then its row of R.
  INLINE void precondition() {
    bool used[2] = {};
#pragma unroll 1
    for (int k = 0; k < n; ++k) {
      Real squares[2];
      this->sum_squares(m, squares);
#pragma unroll
      for (int c = 0; c < 2; ++c) squares[c] = used[c] ? 0 : squares[c];
      const int pivot = longest(squares), c_of_pivot = pivot >= group.pairs;
      const int owner = group.first_lane + (pivot - c_of_pivot * group.pairs) * group.parts;
      const Real largest = from_lane(c_of_pivot ? squares[1] : squares[0], owner);
      const Real inverse = largest > squares_floor<Real>() ? inverse_sqrt(largest) : 0;
      this->share(pivot, k);
      T dots[2];
      this->subtract_along(k, inverse * inverse, 0, m, dots);
      __syncwarp();
#pragma unroll
      for (int c = 0; c < 2; ++c) {
        if (group.stores && group.part == 0)
          tile[k * stride + group.column(c)] = used[c] ? T(0) : inverse * conj(dots[c]);
        used[c] |= pivot == group.column(c);
      }
    }
    __syncwarp();
    this->load_square(n);
  }

  // Returns whether the rotation disturbs other pairs.
  INLINE bool rotate(Real (&squares)[2], bool allowed, Real eps_over_n) {
    T sums[2] = {};
    for_rows(0, n, [&](int r) { sums[r % 2] = fma(conj(z[0][r]), z[1][r], sums[r % 2]); });
    T xy = sums[0] + sums[1];
    group.sum_parts(xy);
    const Shears<T> shears(squares[0], squares[1], xy, allowed, eps_over_n);
    for_rows(0, n, [&](int r) { shears.apply(z[0][r], z[1][r]); });
    squares[0] += shears.gain, squares[1] -= shears.gain;
    return shears.disturbs;
  }

  // Replaces x by that of another lane. If `swaps`, x and y change places first.
  template <class Number>
  static INLINE void pass_first(Number& x, Number& y, bool swaps, int from) {
    const Number sent = swaps ? y : x;
    y = swaps ? x : y, x = from_lane(sent, from);
  }

  // The twin's columns change places after each rotation. Here that is implied: a lane passes its
  // second column to the left, and after the next rotation its first to the right. The last lane
  // then holds the two ends of the row, which must not change places. A matrix that has converged
  // stands still, so that its bits do not depend on its neighbours. Returns whether it converged.
  INLINE bool orthogonalize(Real (&squares)[2]) {
    const Real eps_over_n = Traits<T>::EPS / 2 * reciprocal(Real(group.pairs));
    bool busy = true;
#pragma unroll 1
    for (int sweep = 0;; ++sweep) {
      this->sum_squares(n, squares);
      if (sweep == COLUMN_SWEEPS || !__any_sync(ALL_LANES, busy)) return !busy;
      const int right = group.lane_after(busy * group.parts);
      const int left = group.lane_after(busy * (group.lanes - group.parts));
      const bool holds_ends = busy && group.pair == group.pairs - 1;
      bool unsettled = false;
#pragma unroll 1
      for (int round = 0; round < group.pairs; ++round) {
        unsettled |= rotate(squares, busy, eps_over_n);
        squares[1] = from_lane(squares[1], right);
        for_rows(0, n, [&](int r) { z[1][r] = from_lane(z[1][r], right); });
        unsettled |= rotate(squares, busy && !holds_ends, eps_over_n);
        pass_first(squares[0], squares[1], holds_ends, left);
        for_rows(0, n, [&](int r) { pass_first(z[0][r], z[1][r], holds_ends, left); });
      }
      busy = group.any(unsettled);
    }
  }

  // Puts the columns into the tile and their norms into `numbers`, the longest first.
  INLINE void sort(const Real (&squares)[2]) {
    const bool stores = group.stores && group.part == 0;
    if (stores) numbers()[group.column(0)] = squares[0], numbers()[group.column(1)] = squares[1];
    __syncwarp();
    int places[2] = {};
#pragma unroll 2
    for (int j = 0; j < 2 * group.pairs; ++j) {
      const Real other = numbers()[j];
#pragma unroll
      for (int c = 0; c < 2; ++c)
        places[c] += other > squares[c] || (other == squares[c] && j < group.column(c));
    }
    __syncwarp();
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      if (stores) numbers()[places[c]] = sqrt(squares[c]);
      this->store(c, places[c]);
    }
    __syncwarp();
  }

  // From V to A V. The tile takes A by rows, and each row of the product replaces that of A.
  INLINE void multiply(Scaling<T> scaled) {
    struct alignas(sizeof(T) == 4 ? 8 : 16) Two {
      T entries[2];
    };
    const int width = 2 * group.pairs;
    const T* from = input + group.part * row_stride;
    T* to = tile + group.part * width + group.pair;
    const bool has_second = group.column(1) < n;
#pragma unroll 4
    for (int i = group.stores ? group.part : m; i < m; i += group.parts) {
      to[0] = scaled(from[0]), to[group.pairs] = scaled(has_second ? from[pair_stride] : T(0));
      from += group.parts * row_stride, to += group.parts * width;
    }
    __syncwarp();
#pragma unroll 1
    for (int i = 0; i < m; ++i) {
      T* const row = tile + i * width;
      T sums[2] = {};
      for_rows(0, n, [&](int r) {
        if (r % 2 || top() + r >= n) return;
        const Two a = reinterpret_cast<const Two*>(row + top())[r / 2];
#pragma unroll
        for (int c = 0; c < 2; ++c)
          sums[c] = fma(a.entries[1], z[c][r | 1], fma(a.entries[0], z[c][r], sums[c]));
      });
      if (n > ROWS) group.sum_parts(sums[0], sums[1]);
      __syncwarp();
      if (group.stores && group.part == 0)
        row[group.column(0)] = sums[0], row[group.column(1)] = sums[1];
    }
    __syncwarp();
    this->load(tile + top() * width + group.pair, opaque(width), group.pairs, m, n);
    __syncwarp();
  }

  // Makes the first entry of column c real and not negative, and returns the factor that it took.
  INLINE T orient(int c, int rows) {
    const Orientation<T> orientation(from_lane(z[c][0], lane_index() - group.part));
    for_rows(0, rows, [&](int r) { z[c][r] = orientation(z[c][r], r == 0 && group.part == 0); });
    return orientation.factor;
  }

  // visit(entry, r) for the lane's entries of a result's vector j, if there is such a vector.
  template <class Visit>
  INLINE void for_result(const VectorsOut<T>& out, int j, Visit visit) const {
    if (!group.stores || j < 0 || j >= out.count) return;
    T* entry = out.data + (top() * out.down + j * out.across);
    const int down = opaque(out.down), own_rows = opaque(out.length - top());
    for_rows(0, out.length, [&](int r) {
      if (r < own_rows) visit(*entry, r);
      entry += down;
    });
  }

  // From the sorted columns in the tile. Those of U are the right vectors of a matrix that was
  // `wide`. They then set the signs, and the lane turns the entries of V that it has stored.
  INLINE void store_vectors(Scaling<T> scaled, VectorsOut<T> u, VectorsOut<T> v, int skipped,
                            bool wide, bool failed) {
    const T one = failed ? not_a_number<T>() : T(1);
    this->load_square(n);
    __syncwarp();
    this->factor(n, n, weights(), numbers());
    this->form_q(n, n, weights(), 0);
#pragma unroll
    for (int c = 0; c < 2; ++c) {
      if (!wide) orient(c, n);
      for_result(v, group.column(c) - skipped,
                 [&](T& entry, int r) { entry = one * conj(z[c][r]); });
    }
    multiply(scaled);
    this->factor(m, n, weights(), numbers());
#pragma unroll 1
    for (int first = 0; first < u.count; first += 2 * group.pairs) {
      this->form_q(m, n, weights(), first);
#pragma unroll
      for (int c = 0; c < 2; ++c) {
        const int j = first + group.column(c);
        const T sign = j < n && numbers()[j] < 0 ? -one : one;
        const T of_u = wide ? one : sign, of_v = wide ? sign * conj(orient(c, m)) : one;
        for_result(u, j - skipped, [&](T& entry, int r) { entry = of_u * z[c][r]; });
        if (!wide) continue;
        for_result(v, j - skipped, [&](T& entry, int r) { z[c][r] = entry; });  // all loads first
        for_result(v, j - skipped, [&](T& entry, int r) { entry = of_v * z[c][r]; });
      }
    }
  }
};

template <class T, int ROWS>
__global__ void __launch_bounds__(32, ROWS * sizeof(T) <= 128 ? 16
                                      : IS_COMPLEX<T>         ? 8
                                                              : 12)
    svd_in_warp(SvdCall<T> call, ColumnLayout layout) {
  const auto& a = call.a;
  const auto& out = call.out;
  const int m = call.m, n = call.n, skipped = call.skipped, k = call.k;
  using Real = RealOf<T>;
  const int most = layout.groups;
  const Offset first = Offset(blockIdx.x) * most;
  const ColumnGroup group(layout, min(call.batch - first, Offset(most)));
  const Offset matrix = first + group.index;
  T* const tile =
      dynamic_shared<T>(most * layout.group_entries) + group.index * int(layout.group_entries);
  SmallSvd<T, ROWS> self = {{group, tile, int(layout.column_entries)},
                            m,
                            n,
                            &a(matrix, 0, group.pair),
                            a.row_stride,
                            group.pairs * a.column_stride};

  const Scaling<T> scaled = self.load_input();
  self.precondition();
  Real squares[2];
  const bool converged = self.orthogonalize(squares);
  self.sort(squares);

  const auto value = [&](int i) {
    return times_power_of_two(self.numbers()[skipped + i], scaled.exponent);
  };
  const int status = status_of<T>(scaled.finite, converged, magnitude(value(0)));
  if (group.stores && group.rank == 0) out.info[matrix] = status;
#pragma unroll 1
  for (int i = group.rank; i < k && group.stores; i += group.lanes)
    out.s[matrix * k + i] = status ? not_a_number<Real>() : value(i);
  if (!out.u) return;
  self.store_vectors(scaled, call.u(matrix), call.v(matrix), skipped, call.wide, status != SOLVED);
}
