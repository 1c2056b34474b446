// Eigenvectors of a tridiagonal T from twisted factorisations of T - w I, whose pivots give the
// ratios of neighbouring entries (LAPACK: lar1v). stedc/sturm/twisted.py is the twin.
#include "scaling/powers.cuh"
#include "sturm/pivots.cuh"

// The row at which the pivots from both ends leave the least residual. By a block of two warps.
template <class Real>
INLINE int best_twist(const Real* d, int n, double x, const double* down, const double* up,
                      Word (&scratch)[4]) {
  Word best = 0;  // the bits of the residual, inverted
  int row = 0;
#pragma unroll 8
  for (int i = threadIdx.x; i < n; i += 64) {
    const Word key = ~magnitude(down[i] + up[i] - (d[i] - x));
    if (key > best) best = key, row = i;
  }
  const bool wins = best == WarpSet::whole_block().maximum(best, scratch);
  return n - WarpSet::whole_block().maximum(Word(wins ? n - row : 0), scratch + 2);
}

// A block forms one vector. Each of its two warps finds the pivots from one end of T, with all
// lanes repeating the same recurrence. The vector is 1 at the *twist*, the row that leaves the
// least residual. From there each warp multiplies up the ratios back to its own end, 32 rows at a
// time.
template <class Real>
__global__ void __launch_bounds__(64)
    twisted_vectors(const Real* d, const Real* e, int n, int k, const double* w,
                    double* __restrict__ pivots, double* __restrict__ z) {
  struct Shared {
    PivotRow rows[2][32];
    Word scratch[4];
  };
  auto& shared = static_shared<Shared>();
  const int lane = lane_index(), upwards = warp_index();
  const Sweep<Real> sweep(d, e, blockIdx.x / k, n, upwards);
  const double x = w[blockIdx.x];
  pivots += Offset(blockIdx.x) * 2 * n, z += Offset(blockIdx.x) * n;

  double* const own = pivots + Offset(upwards) * n;
  double kept = 0;
  sweep.run(n, x, shared.rows[upwards], [&](int first, int i, double pivot) {
    if (i == lane) kept = pivot;
    if (i == 31 && first + lane >= 0) own[sweep.row(first + lane)] = kept;
  });
  __syncthreads();

  const int twist = best_twist(sweep.d, n, x, pivots, pivots + n, shared.scratch);
  if (threadIdx.x == 0) z[twist] = 1;
  const auto ratio = [&](int step) {
    return step < 0 ? 1 : -sweep.coupling_before(step + 1) * reciprocal(own[sweep.row(step)]);
  };
  double carry = 1, ahead = ratio(sweep.row(twist) - 1 - lane);
  for (int last = sweep.row(twist) - 1; last >= 0; last -= 32) {
    const double factor = ahead;
    ahead = ratio(last - 32 - lane);
    const double entry =
        segmented_scan(factor, false, carry, [](double a, double b) { return a * b; });
    if (last >= lane) z[sweep.row(last - lane)] = entry;
    carry = from_lane(entry, 31);
  }
}

// A number beyond the range of a double.
struct Unbounded {
  double fraction = 1;
  int exponent = 0;

  INLINE void multiply(double factor) {
    const int k = exponent_of<double>(magnitude(fraction * factor));
    fraction = times_power_of_two(fraction * factor, -k), exponent += k;
  }
};

// From step `start` on, calls visit(step, entry) for a solution of the rows so far that starts with
// `entry`, until that returns false. A split starts the solution anew.
template <class Real, class Visit>
INLINE void follow_tail(const Sweep<Real>& sweep, int start, double x, Unbounded entry,
                        Visit visit) {
  double pivot = 1, before = 0;
  for (int step = start; step < sweep.n && visit(step, entry); ++step) {
    pivot = next_pivot(pivot, {sweep.diagonal(step), before * before}, x);
    before = sweep.coupling_before(step + 1);
    if (before == 0) entry = {};
    if (before != 0) entry.multiply(-pivot * reciprocal(before));
  }
}

// A thread recomputes the tiny entries at both ends of one of the k eigenvectors, which divide and
// conquer leaves with no right digits. It stores no pivots: a first pass finds by how much the
// entries grow from the end up to the first large one, and a second pass writes them.
template <class Real>
__global__ void mend_tails(const Real* d, const Real* e, int n, const Real* w, Offset w_stride,
                           int k, Offset count, Real* v) {
  const Offset index = Offset(blockIdx.x) * blockDim.x + threadIdx.x, matrix = index / k;
  if (index >= count) return;
  v += matrix * n * k + index % k;
  const double x = w[matrix * w_stride + index % k];
  for (int upwards = 0; upwards < 2; ++upwards) {
    const Sweep<Real> sweep(d, e, matrix, n, upwards);
    const auto at = [&](int step) -> Real& { return v[Offset(sweep.row(step)) * k]; };
    int start = 0, anchor = 0;
    Unbounded growth;
    follow_tail(sweep, 0, x, {}, [&](int step, Unbounded entry) {
      if (sweep.coupling_before(step) == 0) start = step;
      anchor = step, growth = entry;
      return 4 * at(step) * at(step) * n < 1;
    });
    const Unbounded first = {at(anchor) / growth.fraction, -growth.exponent};
    double allowed = double(n) * Traits<Real>::EPS * Traits<Real>::EPS;  // of the squared changes
    follow_tail(sweep, start, x, first, [&](int step, Unbounded entry) {
      const double found = times_any_power_of_two(entry.fraction, entry.exponent);
      allowed -= (found - at(step)) * (found - at(step));
      const bool mends = step < anchor && allowed >= 0;
      if (mends) at(step) = narrowed<Real>(found);
      return mends;
    });
  }
}
