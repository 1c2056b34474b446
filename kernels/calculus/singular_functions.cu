// The entrywise steps between the matrix products that form the pseudo-inverse from an SVD, and the
// gradients through the pseudo-inverse and the polar factors. A thread takes an entry. The twins
// are singular_functions.py and polar.py in stedc/calculus/.
#include "calculus/entrywise.cuh"

// A number for all matrices, unless there is an array with one for each.
template <class Real>
struct Tolerance {
  View<Real> each;
  double all;

  INLINE double operator()(Offset matrix) const {
    return each.stored.data ? each(matrix, 0, 0) : all;
  }
};

// 1 / s for each singular value s above both tolerances, and 0 for the others. If the relative
// tolerance `is_default`, a positive absolute tolerance replaces it.
template <class Real>
__global__ void invert_values(Extent extent, View<Real> s, Tolerance<Real> absolute,
                              Tolerance<Real> relative, int is_default, int* info, Real* out) {
  const Position at(extent);
  if (!at.exists) return;
  const double value = s(at.matrix, 0, at.column), atol = absolute(at.matrix);
  const double rtol = is_default && atol > 0 ? 0 : relative(at.matrix);
  const bool kept = value > 0 && value > atol && value > rtol * s(at.matrix, 0, 0);
  Real inverse;
  store_rounded(inverse, kept ? 1 / value : 0);
  const bool overflows = !is_finite<Real>(magnitude(inverse));
  const bool is_undefined = atol != atol || rtol != rtol;
  out[at.index] = overflows || is_undefined ? not_a_number<Real>() : inverse;
  if (overflows || is_undefined) info[at.matrix] = is_undefined ? NOT_FINITE : OVERFLOWED;
}

// This kernel and the next give the gradient by P = L^H A R, where L and R are the singular vectors
// of A's long and short side. They start from the gradient by the function's result, in the same
// bases. If A is not square, the caller adds a term for what lies outside the span of L. That term
// also has a part inside the span, which is subtracted here.
template <class T>
__global__ void through_pseudo_inverse(Extent extent, View<RealOf<T>> s, View<RealOf<T>> inverses,
                                       View<T> projected, int has_outside, T* out) {
  const Position at(extent);
  if (!at.exists) return;
  const int larger = min(at.row, at.column), smaller = max(at.row, at.column);
  const auto is_kept = [&](int k) { return inverses(at.matrix, 0, k) != 0; };
  const double high = s(at.matrix, 0, larger), low = s(at.matrix, 0, smaller);
  const auto own = projected(at.matrix, at.row, at.column);
  const auto mirrored = conj(projected(at.matrix, at.column, at.row));
  auto entry = 0.0 * own;
  if (is_kept(smaller))
    entry = 1 / high * (-1 / low * mirrored);
  else if (is_kept(larger))
    entry =
        1 / high * (0.5 / (high - low) * (own + mirrored) + 0.5 / (high + low) * (own - mirrored));
  const double weight = inverses(at.matrix, 0, at.column);
  store_rounded(out[at.index], has_outside ? entry - weight * (weight * own) : entry);
}

// `of_isometry` and `of_definite` are the projected gradients by the two polar factors. Either may
// be null, and the second is multiplied by `scale`. `weights`, unless null, gets 1 / s. A mean of
// two singular values counts as 0 up to `noise` times the largest, and dividing by it gives NaN.
template <class T>
__global__ void through_polar(Extent extent, View<RealOf<T>> s, View<T> of_isometry,
                              View<T> of_definite, double scale, double noise, RealOf<T>* weights,
                              T* out) {
  const Position at(extent);
  if (!at.exists) return;
  const int i = at.row, j = at.column;
  const double left = s(at.matrix, 0, i), right = s(at.matrix, 0, j);
  const auto inverse = [&](double mean) {
    return mean > noise * s(at.matrix, 0, 0) ? 1 / mean : not_a_number<double>();
  };
  const double inverse_mean = inverse(0.5 * left + 0.5 * right);
  typename View<T>::Wide entry = 0;
  if (of_isometry.stored.data) {
    const auto own = of_isometry(at.matrix, i, j);
    const auto skew = own - conj(of_isometry(at.matrix, j, i));
    entry = (i != j || IS_COMPLEX<T> ? 0.5 * inverse_mean : 0.0) * skew;
    if (weights) entry = entry - inverse(right) * own;
    if (weights && i == j) store_rounded(weights[at.matrix * extent.rows + j], inverse_mean);
  }
  if (of_definite.stored.data) {
    const auto sum = of_definite(at.matrix, i, j) + conj(of_definite(at.matrix, j, i));
    entry = entry + 0.5 * scale * (i == j ? 1 : left * inverse_mean) * sum;
  }
  store_rounded(out[at.index], entry);
}
