// The entrywise steps between the matrix products that take the gradients by U, s and V of an SVD
// to the gradient by A. A thread takes an entry. SingularTriplets.gradient in
// stedc/calculus/triplets.py is the twin.
#include "calculus/clusters.cuh"
#include "calculus/entrywise.cuh"

// A number for each column of the gradients by U and by V: in row 0 for U, and in row 1 for V.
using OfColumns = Strided<double>;

// The phase of a complex pair (u, v) is fixed by making v's first entry real. A loss that depends
// on the phase therefore depends on that entry, and this kernel adds that term to row 0 of grad_v.
template <class T>
__global__ void follow_phases(Extent extent, View<T> v, int n, OfColumns norms, OfColumns torques,
                              double eps, T* grad_v) {
  const Position at(extent);
  if (!at.exists || at.row > 0) return;
  const auto both = [&](OfColumns x) {
    return x(at.matrix, 0, at.column) + x(at.matrix, 1, at.column);
  };
  const double torque = both(torques), first = real(v(at.matrix, 0, at.column));
  if (!(fabs(torque) > sqrt(eps) * both(norms))) return;
  auto entry = widened(grad_v[at.index]);
  entry.im -= first > sqrt(eps / n) ? torque / first : not_a_number<double>();
  store_rounded(grad_v[at.index], entry);
}

// What lies outside the span of the long side's vectors, unless the matrices are square.
template <class Real>
struct Outside {
  Real* weights;  // are set to 1 / s, or 0 where the term is left out; null if square
  View<double> sizes;
  Offset side;  // the row of OfColumns that belongs to the long side
  double noise;
};

// The gradient by P = U^H A V, from the overlaps U^H grad_u and V^H grad_v.
template <class T>
__global__ void gradient_of_projection(Extent extent, View<RealOf<T>> s, View<T> overlap_u,
                                       View<T> overlap_v, OfColumns norms, Slopes<RealOf<T>> slopes,
                                       Outside<RealOf<T>> outside, Closeness closeness, T* out) {
  const Position at(extent);
  if (!at.exists) return;
  const Offset matrix = at.matrix;
  const int i = at.row, j = at.column;
  const double left = s(matrix, 0, i), right = s(matrix, 0, j);
  const double reach = s(matrix, 0, 0) * closeness.resolution;
  const double first = slopes.by_values(matrix, 0, i), second = slopes.by_values(matrix, 0, j);

  const auto is_close = [&](double other) { return fabs(other - left) <= reach; };
  // Of the close eigenvalues `left` and `other`.
  const auto judge = [&](double other, double size, double own_norms, double difference,
                         Closeness own) {
    return judge_close(left, other, size, own_norms, own, slopes.of_values, [&] {
      const bool uses_no_vector = slopes.of_vectors[matrix] == 0;
      return Loss{slopes.of_values[matrix], difference, uses_no_vector, int(extent.rows)};
    });
  };
  const auto skew = [&](View<T> x) { return x(matrix, i, j) - conj(x(matrix, j, i)); };
  const auto of_u = skew(overlap_u), of_v = i == j ? -of_u : skew(overlap_v);
  const auto term = [&](double sign) {
    const auto numerator = of_u + sign * of_v;
    const auto both = [&](int k) { return norms(matrix, 0, k) + norms(matrix, 1, k); };
    Term found = Term::KEPT;
    if (is_close(sign * right))
      found = judge(sign * right, modulus(numerator), both(i) + both(j), first - sign * second,
                    closeness);
    return 0.5 * over_gap(found, right - sign * left) * numerator;
  };
  if (i != j) return store_rounded(out[at.index], term(1) + term(-1));

  typename View<T>::Wide entry = IS_COMPLEX<T> ? term(-1) : 0.0 * of_u;  // the 0 keeps a NaN
  if (outside.weights) {
    Closeness own = closeness;
    own.noise = outside.noise;
    Term found = Term::KEPT;
    if (is_close(-left))
      found = judge(-left, outside.sizes(matrix, 0, j), norms(matrix, outside.side, j), first, own);
    store_rounded(outside.weights[matrix * extent.rows + j], over_gap(found, left));
    if (found == Term::UNDEFINED) entry = not_a_number<double>();
  }
  store_rounded(out[at.index], entry + first);
}
