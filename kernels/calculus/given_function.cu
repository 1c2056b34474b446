// The entrywise steps of f(A) = V f(w) V^H and of its gradient, for a caller's own f. The caller's
// library has evaluated f and its slopes at the eigenvalues w. stedc/calculus/given.py is the twin.
#include "calculus/entrywise.cuh"

// A thread takes a matrix. If f has failed there, it stores the first eigenvalue at which f has.
template <class Real>
__global__ void find_failure(Extent extent, View<Real> w, View<Real> values, int n, const int* info,
                             Real* eigenvalue) {
  const Position at(extent);
  if (!at.exists || info[at.matrix] != OUTSIDE_DOMAIN) return;
  int first = 0;
  while (first < n - 1 && is_finite<double>(magnitude(values(at.matrix, 0, first)))) ++first;
  eigenvalue[at.matrix] = w.stored(at.matrix, 0, first);
}

// f at the eigenvalues. Each array has one row for each matrix.
template <class Real>
struct Samples {
  View<Real> w, values, slopes;
  View<Real> apart;    // the slopes along alternating signs; null if f maps one by one
  View<Real> largest;  // one number: the largest of |values|
  double eps;

  // What coupling adds to the mean slope of eigenvalue k and the next.
  INLINE double to_next(Offset matrix, int k) const {
    const auto added = [&](int i) {
      const double along = slopes(matrix, 0, i),
                   signed_apart = (i % 2 ? 1 : -1) * apart(matrix, 0, i);
      return signed_apart == along ? 0 : signed_apart - along;
    };
    return (added(k) + added(k + 1)) / 2;
  }

  // For i <= j: the mean of the two slopes, wherever the quotient cannot show it to be wrong.
  INLINE double difference(Offset matrix, int n, int i, int j) const {
    const double left = values(matrix, 0, i), right = values(matrix, 0, j), rise = left - right;
    if (!is_finite<double>(magnitude(left)) || !is_finite<double>(magnitude(right)))
      return not_a_number<double>();
    if (apart.stored.data && i == j) return 0;  // the values have their own derivative by A
    const double coupled = apart.stored.data ? to_next(matrix, i) + to_next(matrix, j - 1) : 0;
    const double first = slopes(matrix, 0, i), second = slopes(matrix, 0, j);
    const double mean = (first + second + coupled) / 2, gap = w(matrix, 0, i) - w(matrix, 0, j);
    const double misfit = fabs(rise - mean * gap), root = sqrt(eps);
    const bool is_smooth = fabs(first - second) <= root * fabs(mean) &&
                           fabs(gap) <= root * max(-w(matrix, 0, 0), w(matrix, 0, n - 1)) &&
                           misfit <= root * largest(matrix, 0, 0);
    return is_smooth || misfit <= 2 * eps * (fabs(left) + fabs(right)) ? mean : rise / gap;
  }
};

// A thread takes an entry of the Hermitian part of V^H grad V, and multiplies it by f's divided
// difference. The diagonal of that part is the gradient by f's values.
template <class T>
__global__ void weigh_by_samples(Extent extent, Samples<RealOf<T>> f, View<T> projected,
                                 RealOf<T>* grad_values, T* out) {
  const Position at(extent);
  if (!at.exists) return;
  const int i = at.row, j = at.column, n = extent.rows;
  const auto entry = 0.5 * projected(at.matrix, i, j) + 0.5 * conj(projected(at.matrix, j, i));
  if (i == j) store_rounded(grad_values[at.matrix * n + i], real(entry));
  store_rounded(out[at.index], f.difference(at.matrix, n, min(i, j), max(i, j)) * entry);
}
