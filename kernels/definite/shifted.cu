// Shift and invert for a pencil (A, B) with a semidefinite B. With A - sigma B = U^H U, each
// eigenvalue mu of U^-H B U^-1 gives the eigenvalue sigma + 1 / mu of the pencil.
// stedc/definite/shifted.py is the twin.
//
// These are the passes that only this method needs. In each, a warp takes one of `count` matrices,
// rows or columns.
#include "common/views.cuh"
#include "common/warps.cuh"
#include "scaling/powers.cuh"

// A warp forms one row of A - sigma B in double precision, within the triangle that is read.
template <class T>
__global__ void shift_pencil(Offset count, Strided<T> a, Strided<T> b, int lower, double sigma,
                             int n, T* out) {
  using Real = RealOf<T>;
  const Offset row = own_item(), matrix = row / n;
  if (row >= count) return;
  const int i = row % n;
  const auto shifted = [&](Real of_a, Real of_b) {
    return narrowed<Real>(fma(-sigma, widened(of_b), widened(of_a)));
  };
  for (int j = (lower ? 0 : i) + lane_index(); j < (lower ? i + 1 : n); j += 32) {
    const T x = a(matrix, i, j), y = b(matrix, i, j);
    if constexpr (IS_COMPLEX<T>)
      out[row * n + j] = {shifted(x.re, y.re), shifted(x.im, y.im)};
    else
      out[row * n + j] = shifted(x, y);
  }
}

// A warp takes one eigenvector v, and stores two `weights`: v^H B v, and the sum of sqrt(B[i, i])
// |v[i]|, whose square bounds |v|^T |B| |v|. `forces` is B V.
template <class T>
__global__ void weigh_vectors(Offset count, const T* b, const T* v, const T* forces, int n,
                              double* weights) {
  const Offset column = own_item(), first = column / n * n;
  if (column >= count) return;
  double mass = 0, size = 0;
  for (int i = lane_index(); i < n; i += 32) {
    const Offset row = (first + i) * n, at = row + column - first;
    mass += inner(v[at], forces[at]);
    size += sqrt(fabs(real(b[row + i])) * inner(v[at], v[at]));
  }
  mass = group_sum<32>(mass), size = group_sum<32>(size);
  if (lane_index() == 0) weights[2 * column] = mass, weights[2 * column + 1] = size;
}

// As in the twin.
struct Roundings {
  double of_solver, of_entries, indefinite_from;
};

// A warp takes one pencil, and stores sigma + 1 / mu for its k eigenvalues from index `first` on. A
// mu that is lost in rounding stands for an infinite eigenvalue, and `rank` gets the number of
// finite ones.
template <class Real>
__global__ void invert_values(Offset count, const Real* mu, const double* weights, int n, int first,
                              int k, double sigma, Roundings roundings, const int* exponent,
                              const int* minor, Real* w, int* rank, int* info) {
  const Offset matrix = own_item();
  if (matrix >= count) return;
  mu += matrix * n;
  const double largest = max(fabs(mu[0]), fabs(mu[n - 1]));
  int infinite = 0, indefinite = 0;
  for (int i = lane_index(); i < n; i += 32) {
    const double mass = weights[2 * (matrix * n + i)], size = weights[2 * (matrix * n + i) + 1];
    const double rounding =
        Traits<Real>::EPS * (roundings.of_solver * largest + roundings.of_entries * size * size);
    if (!(mu[i] > rounding && mass > rounding && mass > mu[i] / 2)) infinite = i + 1;
    indefinite += mass < -roundings.indefinite_from * rounding;
  }
  const int finite = n - group_max<32>(infinite);
  indefinite = group_sum<32>(indefinite);
  const double shift = times_any_power_of_two(sigma, exponent[matrix]);
  for (int j = lane_index(); j < k; j += 32)
    w[matrix * k + j] = first + j < finite ? shift + 1.0 / mu[n - 1 - first - j] : 0;
  if (lane_index() > 0) return;
  rank[matrix] = finite;
  info[matrix] = minor[matrix] ? SIGMA_TOO_HIGH : indefinite ? INDEFINITE : SOLVED;
}

// A warp forms one row of the same k eigenvectors, y / sqrt(mu). The vector of an infinite
// eigenvalue is zero.
template <class T>
__global__ void invert_vectors(Offset count, const RealOf<T>* mu, const T* y, const int* rank,
                               int n, int first, int k, T* v) {
  const Offset row = own_item(), matrix = row / n;
  if (row >= count) return;
  for (int j = lane_index(); j < k; j += 32) {
    const int source = n - 1 - first - j;
    const bool finite = first + j < rank[matrix];
    v[row * k + j] = finite ? inverse_sqrt(mu[matrix * n + source]) * y[row * n + source] : T(0);
  }
}
