// The gradient through eigenvectors has a term for each pair of eigenvalues, divided by their gap.
// For a close pair, this file decides whether the term is kept, is left out as rounding noise, or
// is undefined. `Terms` in stedc/calculus/clusters.py is the twin, and explains the rules.
#pragma once
#include "calculus/algebra.cuh"

struct Closeness {
  double eps;
  double tie, resolution;  // relative to the two eigenvalues, and to the largest
  double noise;            // of an entry of V^H grad_v, relative to the norm of its column
};

// What is known of a loss that uses the eigenvalues.
struct Loss {
  double slope;       // the norm of its gradient by them
  double difference;  // between that gradient's entries for this pair
  bool uses_no_vector;
  int n;
};

enum class Term { KEPT, LEFT_OUT, UNDEFINED };

// For two close eigenvalues. `size` is that of the numerator, `norms` those of the gradients by the
// two vectors, added up, and `find_loss()` gives the Loss if it `uses_values`.
template <class FindLoss>
INLINE Term judge_close(double left, double right, double size, double norms, Closeness closeness,
                        bool uses_values, FindLoss find_loss) {
  const double gap = fabs(right - left), root = sqrt(closeness.eps);
  const bool tied = gap <= max(fabs(left), fabs(right)) * closeness.tie;
  if (!tied && size > norms * closeness.noise) return Term::KEPT;
  if (tied && size > norms * root) return Term::UNDEFINED;
  if (!uses_values) return Term::LEFT_OUT;
  const Loss loss = find_loss();
  const bool used = norms > 0 || fabs(loss.difference) > root * loss.slope || loss.uses_no_vector;
  const bool counts = tied || norms * closeness.noise >= sqrt(root * loss.n) * loss.slope * gap;
  return used && counts ? Term::UNDEFINED : Term::LEFT_OUT;
}

// What multiplies the numerator. A 0 keeps the numerator's NaN.
INLINE double over_gap(Term term, double gap) {
  return term == Term::KEPT ? 1 / gap : term == Term::LEFT_OUT ? 0 : not_a_number<double>();
}
