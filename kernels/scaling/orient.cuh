// The sign convention: an eigenvector's first entry is real and not negative.
#pragma once
#include "common/collectives.cuh"

// What a vector with the given first entry is multiplied by, and what that entry then is.
template <class T>
struct Orientation {
  using Real = RealOf<T>;
  T factor = 1;
  Real first_entry;

  INLINE explicit Orientation(T first) : first_entry(fabs(real(first))) {
    if (real(first) < 0) factor = -1;
    if constexpr (IS_COMPLEX<T>) {
      if (first.im == 0) return;
      // Dividing by the larger part first keeps a tiny entry's phase.
      const Real larger = max(fabs(first.re), fabs(first.im));
      constexpr Real LIFT = sizeof(Real) == 4 ? 1 : 0x1p64;  // only float32 flushes subnormals
      const T direction = reciprocal(LIFT * larger) * (LIFT * conj(first));
      const Real squares = inner(direction, direction), inverse = inverse_sqrt(squares);
      factor = inverse * direction, first_entry = larger * (squares * inverse);
    }
  }
  INLINE bool turns() const { return real(factor) != 1 || imag(factor) != 0; }
  INLINE T operator()(T entry, bool is_first) const {
    return is_first ? T(first_entry) : fma(factor, entry, T(0));
  }
};

constexpr int STRIP_THREADS =
    shapes::Passes::THREADS;  // the most that a block has for the next function

// A block orients 32 columns of v (n, k) in place, from `left` on: a lane takes a column, and the
// warps take turns at the rows. `upside_down` first puts the rows in reverse. Each entry is stored
// as edit(entry, row). Unless `always`, columns that are right already cost only their first row.
template <class T, class Edit>
INLINE void orient_columns(T* v, int n, int k, int left, bool upside_down, bool always, Edit edit) {
  constexpr int IN_FLIGHT = 4;  // pairs of rows that a thread loads before it stores any
  const int column = left + lane_index(), warps = blockDim.x / 32;
  const auto at = [&](int row) -> T& { return v[Offset(row) * k + column]; };
  const Orientation<T> orientation(column < k ? at(upside_down ? n - 1 : 0) : T(0));
  if (!__syncthreads_or(orientation.turns() || upside_down || always)) {
    if (column < k && warp_index() == 0) at(0) = orientation.first_entry;
    return;
  }
  for (int top = warp_index(); 2 * top < n && column < k; top += IN_FLIGHT * warps) {
    T above[IN_FLIGHT], below[IN_FLIGHT];
#pragma unroll
    for (int m = 0, i = top; m < IN_FLIGHT; ++m, i += warps)
      if (2 * i < n) above[m] = at(i), below[m] = at(n - 1 - i);
#pragma unroll
    for (int m = 0, i = top; m < IN_FLIGHT; ++m, i += warps) {
      if (2 * i >= n) break;
      at(n - 1 - i) = edit(orientation(upside_down ? above[m] : below[m], false), n - 1 - i);
      at(i) = edit(orientation(upside_down ? below[m] : above[m], i == 0), i);
    }
  }
}
