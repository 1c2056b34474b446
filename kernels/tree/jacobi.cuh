// Jacobi's method, for the small tridiagonal matrices whose small eigenvalues QL would lose. See
// stedc/tree/jacobi.py.
//
// A group of LANES lanes shares a matrix, and each lane its own rows of Z, in shared memory. Few
// matrices come here, so the loops are short in code, and not quick. Each step also exchanges its
// two columns. Every pair then meets as neighbours, which is all that rows in registers can rotate.
#pragma once
#include "tree/ql.cuh"

template <class Real, int SIZE, int LANES>
struct Jacobi {
  using Lanes = LaneGroup<LANES>;

  SmallTridiagonal<Real, SIZE, LANES>& t;
  Real (*z)[SIZE | 1];
  const int n;
  const unsigned coupled;  // a bit for each e that couples two rows

  INLINE Real e(int i) const { return i >= 0 && (coupled >> i & 1) ? t.rows[i].e : 0; }

  // What e(i) adds to the size of a row, where the row at its other end is `neighbour`.
  INLINE Real share(int i, int neighbour) const {
    const Real x = fabs(e(i));
    return x > 0 ? x * x * estimate_reciprocal(max(x, fabs(t.rows[neighbour].d))) : 0;
  }

  INLINE bool is_erratic() const {
    bool erratic = false, rises = false, falls = false;
    Real least = 0, most = 0;
#pragma unroll(SIZE <= 8 ? SIZE : 4)
    for (int i = 0; i < n; ++i) {
      const Real size =
          max(fabs(t.rows[i].d), max(share(i - 1, max(i - 1, 0)), share(i, min(i + 1, n - 1))));
      const bool joined = e(i - 1) != 0;
      rises = joined && (rises || size > STEADY * least);
      falls = joined && (falls || size * STEADY < most);
      least = joined ? min(least, size) : size;
      most = joined ? max(most, size) : size;
      erratic |= rises && falls;
    }
    return erratic;
  }

  // An entry of Z^T T Z, and the sum of its terms' sizes.
  struct Entry {
    Real value, magnitude;
  };
  INLINE Entry entry(int p, int q) const {
    Entry sum = {0, 0};
#pragma unroll 1
    for (int i = Lanes::rank(); i < n; i += LANES) {
      const Real above = e(i - 1) * z[max(i - 1, 0)][q], own = t.rows[i].d * z[i][q];
      const Real below = e(i) * z[min(i + 1, n - 1)][q];
      sum.value = fma(z[i][p], own + below + above, sum.value);
      sum.magnitude = fma(fabs(z[i][p]), fabs(own) + fabs(below) + fabs(above), sum.magnitude);
    }
    return {group_sum<LANES>(sum.value), group_sum<LANES>(sum.magnitude)};
  }

  // On columns p and p + 1. Returns whether they needed a rotation.
  template <class Rotate>
  INLINE bool step(int p, bool active, Rotate rotate) const {
    const int q = p + 1;
    const Real of_p = entry(p, p).value, of_q = entry(q, q).value;
    const auto [coupling, rounding] = entry(p, q);
    constexpr Real EPS = Traits<Real>::EPS, FLOOR = Traits<Real>::SMALLEST_COUPLING;
    const bool counts = active && fabs(coupling) > 2 * EPS * rounding + FLOOR &&
                        coupling * coupling > EPS * EPS * fabs(of_p * of_q);
    const Real half = (of_q - of_p) / 2;
    const Real radius = square_root(fma(half, half, coupling * coupling));
    const Real tangent = counts ? divide(coupling, half + copysign(radius, half)) : 0;
    const Real cosine = counts ? inverse_sqrt(fma(tangent, tangent, Real(1))) : 1;
    const Real c = tangent * cosine, s = -cosine;  // with the exchange
    __syncwarp();
    if (active) {
      if (Lanes::rank() == 0) t.swept[p].d = of_q, t.swept[q].d = of_p;
#pragma unroll 1
      for (int i = Lanes::rank(); i < n; i += LANES) {
        const Real left = z[i][p], right = z[i][q];
        z[i][p] = fma(c, left, -s * right), z[i][q] = fma(c, right, s * left);
      }
#pragma unroll
      for (int i = 0; i < SIZE - 1; ++i)
        if (i == p) rotate(i, c, s);
    }
    __syncwarp();
    return counts;
  }

  // All lanes of a warp must call this. The `chosen` groups get their eigenvalues in `t`.
  template <class Rotate>
  INLINE bool diagonalize(bool chosen, Rotate rotate) const {
    __syncwarp();
#pragma unroll 1
    for (int i = Lanes::rank(); i < n * n; i += LANES)
      if (!Lanes::looks_on()) z[i / n][i % n] = i / n == i % n;
    __syncwarp();
    bool active = chosen;
#pragma unroll 1
    for (int sweep = 0; sweep < JACOBI_SWEEPS && __any_sync(ALL_LANES, active); ++sweep) {
      bool rotated = false;
#pragma unroll 1
      for (int last = n - 1; last > 0; --last)
#pragma unroll 1
        for (int p = 0; p < last; ++p) rotated |= step(p, active, rotate);
      active = rotated;
    }
#pragma unroll 1
    for (int i = Lanes::rank(); i < n && chosen; i += LANES) t.rows[i].d = t.swept[i].d;
    __syncwarp();
    return !active;
  }
};

// By QL, or by Jacobi's method where that is needed. `scratch` is shared memory for SIZE rows.
// rotate(i, c, s) mixes the columns i and i + 1 of the eigenvectors. Returns whether it converged.
template <class Real, int SIZE, int LANES, class Rotate>
INLINE bool diagonalize(SmallTridiagonal<Real, SIZE, LANES>& t, int n, unsigned coupled,
                        void* scratch, Rotate rotate) {
  const Jacobi<Real, SIZE, LANES> jacobi = {t, static_cast<Real(*)[SIZE | 1]>(scratch), n, coupled};
  const bool erratic = jacobi.is_erratic();
  bool converged = true;
  if (__any_sync(ALL_LANES, erratic)) converged = jacobi.diagonalize(erratic, rotate);
  return t.diagonalize(n, erratic ? 0 : coupled, rotate) && converged;
}
