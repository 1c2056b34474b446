// Sturm counts of a tridiagonal matrix T, and bisection with thousands of shifts at once
// (LAPACK: laneg, stebz). stedc/sturm/bisect.py is the twin.
//
// A block of two warps takes 32 shifts x of one matrix, a lane of each warp to a shift. One warp
// finds the pivots of T - x I from the top down to the middle row, and the other from the bottom
// up.
#include "scaling/powers.cuh"
#include "sturm/pivots.cuh"

// How many eigenvalues are at most this lane's x. Only the second warp's result counts.
template <class Real>
INLINE int count_up_to(const Real* d, const Real* e, Offset matrix, int n, double x) {
  struct Shared {
    PivotRow rows[2][32];
    double top_pivots[32];
    int top_counts[32];
  };
  auto& shared = static_shared<Shared>();
  const int lane = lane_index(), upwards = warp_index(), steps = (n + upwards) / 2;
  const Sweep<Real> sweep(d, e, matrix, n, upwards);
  int count = 0;
  const double last = sweep.run(steps, x, shared.rows[upwards],
                                [&](int, int, double pivot) { count += pivot < 0; });
  if (!upwards) shared.top_pivots[lane] = last, shared.top_counts[lane] = count;
  __syncthreads();
  // The middle row's pivot takes its term from above too.
  const double coupling = sweep.coupling_before(steps);
  const double middle = next_pivot(shared.top_pivots[lane], {last, coupling * coupling}, 0);
  return shared.top_counts[lane] + count - (last < 0) + (middle < 0);
}

// For each of a matrix's m shifts x, counts the eigenvalues that are at most x.
template <class Real>
__global__ void __launch_bounds__(64)
    count_eigenvalues(const Real* d, const Real* e, int n, const double* x, int m, int* counts) {
  const int parts = ceil_div(m, 32), own = blockIdx.x % parts * 32 + lane_index();
  const Offset matrix = blockIdx.x / parts, index = matrix * m + min(own, m - 1);
  const int count = count_up_to(d, e, matrix, n, x[index]);
  if (warp_index() && own < m) counts[index] = count;
}

// The shift that lies so many doubles below the highest.
INLINE double shift_at(Word drop) {
  const Offset key = Offset((Word(1) << 62) - drop);
  return (key < 0 ? -2 : 2) * bit_cast<double>(key < 0 ? -key : key);
}

// One pass of the search for the k eigenvalues from index `first` on. An upper bound is stored as
// its *drop*: the number of doubles by which it lies below the highest shift. For each eigenvalue
// the pass tries 2^bits shifts, 2^left doubles apart, down from the bound in `before`. `after`
// starts as zeros, and gets the lowest of those shifts that is still an upper bound.
template <class Real>
__global__ void __launch_bounds__(64)
    narrow_bounds(const Real* d, const Real* e, int n, int first, int k, int bits, int left,
                  const Word* before, Word* after) {
  const int parts = ceil_div(1 << bits, 32), own = blockIdx.x % parts * 32 + lane_index();
  const Offset value = blockIdx.x / parts;
  const Word drop = before[value] + (Word(min(own, (1 << bits) - 1)) << left);
  const int count = count_up_to(d, e, value / k, n, shift_at(drop));
  const Word lowest = group_max<32>(count > first + value % k ? drop : before[value]);
  if (threadIdx.x == 32) atomicMax(after + value, lowest);
}

// A thread turns one final bound into an eigenvalue, both as a double and as a Real.
template <class Real>
__global__ void bounds_as_values(const Word* drops, Offset count, double* wide, Real* w) {
  const Offset index = Offset(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index >= count) return;
  const double x = shift_at(drops[index]);
  wide[index] = fabs(x) < 4 * PIVOT_FLOOR ? 0 : x;
  w[index] = narrowed<Real>(wide[index]);
}
