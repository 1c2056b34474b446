// The pivots of the LDL^T factorisation of T - x I, from either end of the tridiagonal T. See
// stedc/sturm/bisect.py.
//
// Each pivot waits for the one before it, so the time is that of one division for each row. All
// that can be done is to keep the loads out of that chain, and to start from both ends.
#pragma once
#include "common/collectives.cuh"

// A diagonal entry, and the square of its coupling to the row before.
struct alignas(16) PivotRow {
  double diagonal, square;
};

INLINE double next_pivot(double pivot, PivotRow row, double x) {
  pivot = fma(-row.square, reciprocal(pivot), row.diagonal - x);
  return fabs(pivot) < PIVOT_FLOOR ? -PIVOT_FLOOR : pivot;
}

// One matrix as a sweep meets its rows, from the top or `upwards` from the bottom.
template <class Real>
struct Sweep {
  const Real *d, *e;
  int n;
  bool upwards;

  INLINE Sweep(const Real* d, const Real* e, Offset matrix, int n, bool upwards)
      : d(d + matrix * n), e(e + matrix * n), n(n), upwards(upwards) {}

  INLINE int row(int step) const { return upwards ? n - 1 - step : step; }
  INLINE Real coupling_before(int step) const {
    return 0 < step && step < n ? e[row(step) - !upwards] : 0;
  }
  // Outside the matrix it lies above every shift, so the pivots there are positive.
  INLINE Real diagonal(int step) const {
    return 0 <= step && step < n ? d[row(step)] : 2 * PADDING;
  }

  // A warp takes that many steps, each lane with its own x, and returns the last pivot. It calls
  // visit(first, i, pivot) for step first + i, where i is a constant below 32. The first steps may
  // be negative, which spares the loop a branch.
  template <class Visit>
  INLINE double run(int steps, double x, PivotRow (&shared)[32], Visit visit) const {
    const int lane = lane_index();
    int first = steps - 32 * ceil_div(steps, 32);
    Real own = diagonal(first + lane), coupling = coupling_before(first + lane);
    double pivot = 1;
    for (; first < steps; first += 32) {
      __syncwarp();
      shared[lane] = {own, double(coupling) * coupling};
      __syncwarp();
      own = diagonal(first + 32 + lane), coupling = coupling_before(first + 32 + lane);
#pragma unroll
      for (int i = 0; i < 32; ++i) {
        pivot = next_pivot(pivot, shared[i], x);
        visit(first, i, pivot);
      }
    }
    return pivot;
  }
};
