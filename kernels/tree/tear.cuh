// A block scales one tridiagonal matrix, zeroes its negligible off-diagonal entries, and *tears* it
// into leaves: it takes a term of rank one out at each boundary between two (LAPACK: stedc, laed0).
// stedc/tree/tear.py is the twin.
#pragma once
#include "scaling/powers.cuh"
#include "tree/ql.cuh"

// The exponent of the tilt of a tear below row i, from the entries d(row) and e(row): see
// stedc/tree/tear.py.
template <class Real, class Diagonal, class Coupling>
INLINE int tilt_exponent(Diagonal d, Coupling e, int i) {
  const auto bits = [](Real x) { return x == 0 ? -(1 << 16) : exponent_of<Real>(magnitude(x)); };
  const auto size = [&](int row, int coupling, int away) {
    const int own = bits(e(coupling));
    const int neighbour = max(own, max(bits(d(row + away)), bits(e(coupling + away))));
    return max(bits(d(row)), 2 * own - neighbour);
  };
  const int down_to_e = size(i, i - 1, -1) - bits(e(i));
  const int down_from_e = bits(e(i)) - size(i + 1, i + 1, 1);
  const int falls = min(down_to_e, down_from_e), rises = -max(down_to_e, down_from_e);
  return (max(falls, 0) / TILT_BITS - max(rises, 0) / TILT_BITS) * TILT_BITS;
}

// torn_d and torn_e get `padded` entries, and `tilts` one for each leaf. `scratch` is shared memory
// for a value a warp. Nothing is subtracted from the diagonal of a BIDIAGONAL matrix.
template <bool BIDIAGONAL = false, class Real>
INLINE Scaling<Real> tear_matrix(const Real* d, const Real* e, int n, int padded, int leaf,
                                 Real* torn_d, Real* torn_e, Real* tilts,
                                 Magnitude<Real>* scratch) {
  Magnitude<Real> largest = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    largest = max(largest, max(magnitude(d[i]), magnitude(i < n - 1 ? e[i] : 0)));
  const Scaling<Real> scaled(WarpSet::whole_block().maximum(largest, scratch));

  const Real up = power_of_two<Real>(Traits<Real>::TOP_EXPONENT);  // for the squares in `splits`
  for (int i = threadIdx.x; i < padded; i += blockDim.x) {
    torn_d[i] = i < n ? scaled(d[i]) : PADDING;
    torn_e[i] = 0;
    if (i < n - 1 && !splits(torn_d[i] * up, scaled(e[i]) * up, scaled(d[i + 1]) * up,
                             Traits<Real>::SMALLEST_COUPLING))
      torn_e[i] = scaled(e[i]);
  }
  __syncthreads();
  const auto diagonal = [&](int i) { return 0 <= i && i < n ? scaled(d[i]) : 0; };
  const auto coupling = [&](int i) { return 0 <= i && i < n ? torn_e[i] : 0; };
  for (int own = threadIdx.x; own < padded / leaf; own += blockDim.x) {
    const int above = own * leaf + leaf - 1;
    const Real torn = BIDIAGONAL ? 0 : fabs(torn_e[above]);
    const int tilt = torn > 0 ? tilt_exponent<Real>(diagonal, coupling, above) : 0;
    tilts[own] = power_of_two<Real>(tilt);
    if (torn > 0) {
      torn_d[above] -= torn * power_of_two<Real>(tilt);
      torn_d[above + 1] -= torn * power_of_two<Real>(-tilt);
    }
  }
  return scaled;
}
