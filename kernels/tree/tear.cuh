// A block scales one tridiagonal matrix, splits it, and tears it into leaves (LAPACK: stedc,
// laed0).
#pragma once
#include "scaling/powers.cuh"
#include "tree/ql.cuh"

// torn_d and torn_e get `padded` entries. `scratch` is shared memory for a value a warp.
template <class Real>
INLINE Scaling<Real> tear_matrix(const Real* d, const Real* e, int n, int padded, int leaf,
                                 Real* torn_d, Real* torn_e, Magnitude<Real>* scratch) {
  Magnitude<Real> largest = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    largest = max(largest, max(magnitude(d[i]), magnitude(i < n - 1 ? e[i] : 0)));
  const Scaling<Real> scaled(WarpSet::whole_block().maximum(largest, scratch));

  const auto coupling = [&](int i) -> Real {
    if (i < 0 || i >= n - 1) return 0;
    const Real x = scaled(e[i]);
    return splits(scaled(d[i]), x, scaled(d[i + 1]), Traits<Real>::NEGLIGIBLE) ? 0 : x;
  };
  for (int i = threadIdx.x; i < padded; i += blockDim.x) {
    Real diagonal = i < n ? scaled(d[i]) : PADDING;
    if (i % leaf == leaf - 1) diagonal -= fabs(coupling(i));
    if (i % leaf == 0) diagonal -= fabs(coupling(i - 1));
    torn_d[i] = diagonal;
    torn_e[i] = coupling(i);
  }
  return scaled;
}
