// Writes the merge of two solved halves as diag(poles) + rho z z^T, with the poles in ascending
// order (LAPACK: laed1, lamrg).
#pragma once
#include "tree/bidiagonal_qr.cuh"
#include "tree/records.cuh"
#include "tree/search.cuh"

// The term rho u u^T that a merge puts back: rho, and the entries of the unit vector u on the two
// sides of the tear.
template <class Real>
struct TornTerm {
  static constexpr bool IS_ARROW = false;
  Real rho, above, below;

  INLINE TornTerm(const Real* e, const Real* tilts, Offset merge, int size, int leaf) {
    const Real coupling = e[merge * size + size / 2 - 1];
    const Real tilt = tilts[(2 * merge + 1) * (size / 2 / leaf) - 1];
    const Real inverse = divide(Real(1), tilt), smaller = min(tilt, inverse);
    const Real larger_entry =
        tilt == 1 ? Real(0.7071067811865476) : inverse_sqrt(fma(smaller, smaller, Real(1)));
    rho = fabs(coupling) * (tilt + inverse);
    above = min(tilt, Real(1)) * larger_entry;
    below = copysign(min(inverse, Real(1)) * larger_entry, coupling);
  }
};

// The same for an SVD, where u is the direction of the row that was torn out.
template <class Real>
struct TornRow {
  static constexpr bool IS_ARROW = true;
  Real rho, above, below;
  Real smallest_head;  // which keeps the head's z above the floor of deflation

  INLINE TornRow(Torn<Real> torn, Offset merge, int size, DeflationLimits limits) {
    const Offset row = merge * size + size / 2 - 1;
    const Real up = power_of_two<Real>(Traits<Real>::TOP_EXPONENT);
    const Real d = torn.d[row] * up, e = torn.e[row] * up, squares = fma(d, d, e * e);
    const Givens<Real> direction(fabs(d), e);
    rho = squares < direction.FAINT_SQUARES ? 0 : squares;
    above = copysign(direction.c, d), below = direction.s;
    smallest_head = 4 * limits.smallest_z;
  }
};

template <bool IS_ARROW, class Real>
INLINE auto torn_term(Torn<Real> torn, Offset merge, int size, int leaf, DeflationLimits limits) {
  if constexpr (IS_ARROW)
    return TornRow<Real>(torn, merge, size, limits);
  else
    return TornTerm<Real>(torn.e, torn.tilt, merge, size, leaf);
}

// Moves column i of diag(V_left, V_right) to its position. `halves` starts at the left one.
template <class Real, class Term>
INLINE void order_pole(Spectrum<Real> halves, Term term, int size, int i, RankOne<Real> out) {
  const int half = size / 2;
  const int p = interleaved(i, [&](int j) { return halves.w[j]; }, 0, half, size);
  const bool left = i < half;
  const Real* column = halves.ends + (left ? i : half + i);
  const Real first = column[0], last = column[half];
  out.poles[p] = halves.w[i];
  out.z[p] = left ? term.above * last : term.below * first;
  out.ends[p] = left ? first : 0;
  out.ends[size + p] = left ? 0 : last;
  out.source[p] = i;
  if (i > 0) return;
  *out.rho = term.rho;
  if constexpr (Term::IS_ARROW) {
    out.poles[p] = 0;
    if (fabs(term.above * last) < term.smallest_head) out.z[p] = term.smallest_head;
  }
}
