// The step between the matrix products that take the gradients by the eigenvalues w and
// the eigenvectors V of a large Hermitian A to the gradient by A. eigenpairs.cu has the formula. A
// thread takes an entry. T is the type of A, and the products are in double precision.
#include "calculus/clusters.cuh"
#include "calculus/entrywise.cuh"

template <class T>
using WideOf = typename View<T>::Wide;

// The gradient by V^H A V, from the overlap V^H grad_v and the norms of the overlap's columns.
template <class T>
__global__ void divide_by_gaps(Extent extent, View<RealOf<T>> w, View<WideOf<T>> overlap,
                               View<double> norms, Slopes<RealOf<T>> slopes, Closeness closeness,
                               WideOf<T>* out) {
  const Position at(extent);
  if (!at.exists) return;
  const Offset matrix = at.matrix;
  const int i = at.row, j = at.column, n = extent.rows;
  const double left = w(matrix, 0, i), right = w(matrix, 0, j);
  const double largest = max(-w(matrix, 0, 0), w(matrix, 0, n - 1));
  const double own = slopes.by_values(matrix, 0, i);
  const WideOf<T> skew = overlap(matrix, i, j) - conj(overlap(matrix, j, i));
  Term term = i == j ? Term::LEFT_OUT : Term::KEPT;
  if (i != j && fabs(right - left) <= largest * closeness.resolution) {
    const double both = norms(matrix, 0, i) + norms(matrix, 0, j);
    term = judge_close(left, right, modulus(skew), both, closeness, slopes.of_values, [&] {
      const double difference = own - slopes.by_values(matrix, 0, j);
      return Loss{slopes.of_values[matrix], difference, slopes.of_vectors[matrix] == 0, n};
    });
  }
  out[at.index] = 0.5 * over_gap(term, right - left) * skew + (i == j ? own : 0.0);
}
