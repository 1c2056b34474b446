// Solves (A + shift I) X = B for a positive definite A (LAPACK: posv).
//
// Diagonal matrices of powers of two keep all numbers in range: S takes A's diagonal near 1, and T
// scales each column of B. The system that is solved is (S A S + shift S^2) Y = S B T, and then
// X = S Y T^-1. stedc/definite/linear.py is the twin.
#include "common/views.cuh"
#include "definite/small.cuh"
#include "scaling/finish.cuh"

// The exponent of one entry of T, from the largest scaled exponent of its column of S B.
template <class T>
INLINE int column_lift(int largest) {
  return max(lift_to_top<T>(largest), 0);
}

// Each set of so many `threads` forms one column of S B T. It flags a matrix whose B is not finite.
template <class T>
__global__ void scale_right_sides(Strided<T> b, RowExponents rows, Offset total_columns, int n,
                                  int columns, int threads, T* y, int* lifts, int* not_finite) {
  const WarpSet set = WarpSet::of(threads);
  const Offset index = Offset(blockIdx.x) * (blockDim.x / threads) + threadIdx.x / threads;
  const Offset matrix = index / columns;
  const int column = index % columns, end = index < total_columns ? n : 0;
  int largest = NO_EXPONENT;
  for (int i = set.thread; i < end; i += threads)
    largest = max(largest, scaled_exponent(b(matrix, i, column), rows(matrix, i)));
  largest = set.maximum(largest, static_shared<int[32]>());
  const int lift = column_lift<T>(largest);
  if (set.thread == 0 && end) lifts[index] = lift;
  if (largest == NOT_FINITE_EXPONENT) not_finite[matrix] = 1;
  for (int i = set.thread; i < end; i += threads)
    y[(matrix * n + i) * columns + column] =
        times_any_power_of_two(b(matrix, i, column), rows(matrix, i) + lift);
}

// A thread turns one entry of Y into X. It flags a matrix whose X is not finite.
template <class T>
__global__ void scale_solutions(T* x, RowExponents rows, const int* lifts, Offset entries, int n,
                                int columns, int* not_finite) {
  const Offset index = Offset(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index >= entries) return;
  const Offset row = index / columns, matrix = row / n;
  const int k = rows(matrix, row % n) - lifts[matrix * columns + index % columns];
  const T entry = x[index] = times_any_power_of_two(x[index], k);
  if (!is_finite<T>(magnitude(entry))) not_finite[matrix] = 1;
}

// All of it for n <= 32, a warp to a matrix, with no workspace.
template <class T>
__global__ void __launch_bounds__(32)
    solve_definite_in_warp(Triangle<T> a, double shift, Strided<T> b, int n, int columns, T* x,
                           int* info) {
  auto& u = static_shared<Square<T>>();
  const Offset matrix = blockIdx.x;
  const int lane = threadIdx.x;
  const bool live = lane < n;
  const SmallFactor<T> factor(u, a, matrix, n, shift);
  const int s = factor.exponent, minor = factor.minor;
  Magnitude<T> of_input = 0, of_x = 0;

  x += (matrix * n + lane) * columns;
  for (int column = 0; column < columns; ++column) {
    const T given = live ? b(matrix, lane, column) : T(0);
    const int lift = column_lift<T>(group_max<32>(scaled_exponent(given, s)));
    const T half = solve_in_lanes<true>(u, n, times_any_power_of_two(given, s + lift));
    const T y = solve_in_lanes<false>(u, n, half);
    const T found = times_any_power_of_two(y, s - lift);
    of_input = max(of_input, magnitude(given)), of_x = max(of_x, magnitude(found));
    if (live) x[column] = found;
  }
  const bool finite = is_finite<T>(group_max<32>(of_input)) && factor.finite;
  const int solved = status_of<T>(finite, true, group_max<32>(of_x));
  const int status = finite && minor ? minor : solved;
  if (lane == 0) info[matrix] = status;
  for (int column = 0; live && status && column < columns; ++column) x[column] = not_a_number<T>();
}
