// The passes of a pencil with `sigma` that are not those of any other pencil. In each, a warp takes
// one of `count` matrices or rows. See stedc/definite/shifted.py.
#include "common/views.cuh"
#include "common/warps.cuh"
#include "scaling/powers.cuh"

// One row of A - sigma B, in the triangle that is read.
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

// One row of R^(1/2), where R is the diagonal of U^H diag(C) U.
template <class T>
__global__ void root_of_terms(Offset count, const T* c, const T* u, int n, T* out) {
  const Offset row = own_item(), first = row / n * n;
  if (row >= count) return;
  const int own = row - first;
  RealOf<T> sum = 0;
  for (int i = lane_index(); i <= own; i += 32) {
    const T entry = u[(first + i) * n + own];
    sum = fma(inner(entry, entry), fabs(real(c[(first + i) * n + i])), sum);
  }
  const T root = sqrt(group_sum<32>(sum));
  for (int j = lane_index(); j < n; j += 32) out[row * n + j] = j == own ? root : T(0);
}

template <class T>
__global__ void square_rows(Offset count, const T* x, int n, RealOf<T>* sums) {
  const Offset row = own_item();
  if (row >= count) return;
  RealOf<T> sum = 0;
  for (int j = lane_index(); j < n; j += 32) sum = add_square(x[row * n + j], sum);
  sum = group_sum<32>(sum);
  if (lane_index() == 0) sums[row] = sum;
}

// As in the twin.
struct Roundings {
  double of_solver, of_entries, indefinite_from;
};

// One matrix's k eigenvalues from `first` on, its count of finite ones, and its status.
template <class Real>
__global__ void invert_values(Offset count, const Real* mu, const Real* weights, int n, int first,
                              int k, double sigma, Roundings roundings, const int* exponent,
                              const int* minor, Real* w, int* rank, int* info) {
  const Offset matrix = own_item();
  if (matrix >= count) return;
  mu += matrix * n;
  double weight = 0;
  for (int i = lane_index(); i < n; i += 32) weight += weights[matrix * n + i];
  const double largest = max(fabs(mu[0]), fabs(mu[n - 1]));
  const double rounding = Traits<Real>::EPS * (roundings.of_solver * largest +
                                               roundings.of_entries * group_sum<32>(weight));
  int finite = 0;
  for (int i = lane_index(); i < n; i += 32) finite += mu[i] > rounding;
  finite = group_sum<32>(finite);
  const double shift = times_any_power_of_two(sigma, exponent[matrix]);
  for (int j = lane_index(); j < k; j += 32)
    w[matrix * k + j] = first + j < finite ? shift + 1.0 / mu[n - 1 - first - j] : 0;
  if (lane_index() > 0) return;
  rank[matrix] = finite;
  const bool indefinite = mu[0] < -roundings.indefinite_from * rounding;
  info[matrix] = minor[matrix] ? SIGMA_TOO_HIGH : indefinite ? n : SOLVED;
}

// One row of those k vectors y / sqrt(mu).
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
