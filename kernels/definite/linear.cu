// (A + shift I) X = B for positive definite A (LAPACK: posv).
#include "definite/cholesky.cuh"

// Entry (i, j), i <= j, of A + shift I.
template <class T>
INLINE T shifted_entry(Triangle<T> a, double shift, Offset matrix, int i, int j) {
  const T x = a.lower ? gradual_conj(a(matrix, j, i)) : a(matrix, i, j);
  return i == j && shift != 0 ? T(real(x) + RealOf<T>(shift)) : x;
}

// A warp writes one row of the upper triangle.
template <class T>
__global__ void copy_shifted(Triangle<T> a, double shift, Offset total_rows, int n, T* out) {
  const Offset row = Offset(blockIdx.x) * (blockDim.x / 32) + warp_index();
  if (row >= total_rows) return;
  for (int j = row % n + lane_index(); j < n; j += 32)
    out[row * n + j] = shifted_entry(a, shift, row / n, row % n, j);
}

// U^H U x = b, with entry i of each in lane i.
template <class T>
INLINE T solve_in_lanes(const DiagonalBlock<T>& u, int n, T x) {
  const int i = lane_index();
  for (int k = 0; k < n; ++k) {
    const T known = divided(from_lane(x, k), real(u[k][k]));
    if (k <= i && i < n) x = i == k ? known : fma(-conj(u[k][i]), known, x);
  }
  for (int k = n - 1; k >= 0; --k) {
    const T known = divided(from_lane(x, k), real(u[k][k]));
    if (i <= k) x = i == k ? known : fma(-u[i][k], known, x);
  }
  return x;
}

// All of it for n <= 32, a warp to a matrix, with no workspace.
template <class T>
__global__ void __launch_bounds__(32)
    solve_definite_in_warp(Triangle<T> a, double shift, Strided<T> b, int n, int columns, T* x,
                           int* info) {
  auto& u = static_shared<DiagonalBlock<T>>();
  const Offset matrix = blockIdx.x;
  const int lane = threadIdx.x;
  const bool live = lane < n;
  Magnitude<T> of_a = 0, of_b = 0, of_x = 0;
  for (int i = 0; live && i <= lane; ++i)
    of_a = max(of_a, magnitude(u[i][lane] = shifted_entry(a, shift, matrix, i, lane)));
  const Scaling<T> scaled(group_max<32>(of_a), true);
  for (int i = 0; live && i <= lane; ++i) u[i][lane] = scaled(u[i][lane]);
  const int minor = factor_in_warp<T>(u, n);

  x += (matrix * n + lane) * columns;
  for (int column = 0; column < columns; ++column) {
    const T given = live ? b(matrix, lane, column) : T(0);
    const T found = solve_in_lanes<T>(u, n, scaled(given));
    of_b = max(of_b, magnitude(given)), of_x = max(of_x, magnitude(found));
    if (live) x[column] = found;
  }
  const bool finite = is_finite<T>(group_max<32>(of_b)) && scaled.finite;
  const int solved = status_of<T>(finite, true, group_max<32>(of_x));
  const int status = finite && minor ? minor : solved;
  if (lane == 0) info[matrix] = status;
  for (int column = 0; live && status && column < columns; ++column) x[column] = not_a_number<T>();
}
