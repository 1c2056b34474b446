// Jacobi's method, for the small tridiagonal matrices whose small eigenvalues QL would lose. See
// stedc/tree/jacobi.py.
//
// A group of LANES lanes shares a matrix, and each lane has its own rows of the eigenvectors Z, in
// shared memory. Few matrices need this method, so it is written for short code and few registers,
// and not for speed.
#pragma once
#include "tree/ql.cuh"

// Z is real, but borrows a tile of the eigenvectors' type T.
template <class T, int SIZE, int LANES>
struct Jacobi {
  using Real = RealOf<T>;
  using Lanes = LaneGroup<LANES>;
  using Rows = VectorRows<T, SIZE, LANES>;

  SmallTridiagonal<Real, SIZE, LANES>& t;
  T (&tile)[SIZE][SIZE | 1];
  const int n;
  const unsigned coupled;  // a bit for each e that couples two rows

  INLINE Real z(int i, int j) const { return real(tile[i][j]); }
  INLINE Real e(int i) const { return i >= 0 && (coupled >> i & 1) ? t.rows[i].e : 0; }

  // What e(i) adds to the size of a row, where the row at its other end is `neighbour`.
  INLINE Real share(int i, int neighbour) const {
    const Real x = fabs(e(i));
    return x > 0 ? x * x * estimate_reciprocal(max(x, fabs(t.rows[neighbour].d))) : 0;
  }

  // A quick test that every erratic matrix passes: some row is small beside the largest entry.
  INLINE bool has_small_row() const {
    constexpr Real ROOT = 16;
    static_assert(ROOT * ROOT <= STEADY);
    Real top = 0, least = power_of_two<Real>(Traits<Real>::BIAS);
#pragma unroll
    for (int m = 0; m < Rows::OWN; ++m) {
      const int i = min(Rows::own(m), n - 1);
      const Real d = fabs(t.rows[i].d), coupling = max(fabs(e(i - 1)), fabs(e(i)));
      top = max(top, max(d, coupling));
      least = min(least, max(STEADY / ROOT * d, coupling));
    }
    return ROOT * least < group_max<LANES>(top);
  }

  INLINE bool is_erratic() const {
    bool erratic = false, rises = false, falls = false;
    Real least = 0, most = 0;
#pragma unroll 1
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
    for (int i = opaque(Lanes::rank()); i < n; i += LANES) {
      const Real above = e(i - 1) * z(max(i - 1, 0), q), own = t.rows[i].d * z(i, q);
      const Real below = e(i) * z(min(i + 1, n - 1), q);
      sum.value = fma(z(i, p), own + below + above, sum.value);
      sum.magnitude = fma(fabs(z(i, p)), fabs(own) + fabs(below) + fabs(above), sum.magnitude);
    }
    return {group_sum<LANES>(sum.value), group_sum<LANES>(sum.magnitude)};
  }

  // Returns whether the columns p and q needed a rotation.
  INLINE bool step(int p, int q, bool active) const {
    Real of_p = 0, of_q = 0;
    Entry last = {0, 0};
#pragma unroll 1
    for (int m = 0; m < 3; ++m) {  // the entries (p, p), (q, q) and (p, q)
      of_p = of_q, of_q = last.value;
      last = entry(opaque(m == 1 ? q : p), opaque(m == 0 ? p : q));
    }
    const auto [coupling, rounding] = last;
    constexpr Real EPS = Traits<Real>::EPS, FLOOR = Traits<Real>::SMALLEST_COUPLING;
    const bool counts = active && fabs(coupling) > 2 * EPS * rounding + FLOOR &&
                        coupling * coupling > EPS * EPS * fabs(of_p * of_q);
    const Real half = (of_q - of_p) / 2;
    const Real radius = square_root(fma(half, half, coupling * coupling));
    const Real tangent = divide(coupling, half + copysign(radius, half));
    const Real c = inverse_sqrt(fma(tangent, tangent, Real(1))), s = tangent * c;
    __syncwarp();
    if (active && Lanes::rank() == 0) t.swept[p].d = of_p, t.swept[q].d = of_q;
#pragma unroll 1
    for (int i = opaque(Lanes::rank()); i < n && counts; i += LANES) {
      const Real left = z(i, p), right = z(i, q);
      tile[i][p] = fma(c, left, -s * right), tile[i][q] = fma(c, right, s * left);
    }
    __syncwarp();
    return counts;
  }

  // The `chosen` groups get their eigenvalues in `t`, and the others keep Z = I.
  INLINE bool diagonalize(bool chosen) const {
    __syncwarp();
#pragma unroll 1
    for (int i = Lanes::rank(); i < n; i += LANES)
#pragma unroll 1
      for (int j = 0; j < n; ++j) tile[i][j] = Real(i == j);
    __syncwarp();
    bool active = chosen;
#pragma unroll 1
    for (int sweep = 0; sweep < JACOBI_SWEEPS && __any_sync(ALL_LANES, active); ++sweep) {
      bool rotated = false;
#pragma unroll 1
      for (int p = 0; p < n - 1; ++p)
#pragma unroll 1
        for (int q = p + 1; q < n; ++q) rotated |= step(p, q, active);
      active = rotated;
    }
#pragma unroll 1
    for (int i = Lanes::rank(); i < n && chosen; i += LANES) t.rows[i].d = t.swept[i].d;
    __syncwarp();
    return !active;
  }

  // Q Z takes the place of Z, one column after another.
  INLINE void multiply(const Rows& q) const {
#pragma unroll 1
    for (int j = 0; j < n; ++j) {
      T sums[Rows::OWN] = {};
#pragma unroll
      for (int i = 0; i < SIZE; ++i)
#pragma unroll
        for (int m = 0; m < Rows::OWN; ++m)
          if (i < n) sums[m] = fma(z(i, j), q.z[m][i], sums[m]);
      __syncwarp();
#pragma unroll
      for (int m = 0; m < Rows::OWN; ++m)
        if (Rows::has_row(m)) tile[Rows::own(m)][j] = sums[m];
    }
  }
};

// By QL, or by Jacobi's method where that is needed. All lanes of a warp must call this. With
// VECTORS, the tile holds Q before, and q holds Q times the eigenvectors after. Returns whether it
// converged.
template <bool VECTORS, class T, int SIZE, int LANES>
INLINE bool diagonalize(SmallTridiagonal<RealOf<T>, SIZE, LANES>& t, int n, unsigned coupled,
                        T (&tile)[SIZE][SIZE | 1], VectorRows<T, SIZE, LANES>& q) {
  const Jacobi<T, SIZE, LANES> jacobi = {t, tile, opaque(n), coupled};
  bool converged = true;
  if (__builtin_expect(__any_sync(ALL_LANES, jacobi.has_small_row()), false)) {
    const bool erratic = jacobi.is_erratic();
    if (__any_sync(ALL_LANES, erratic)) {
      if (VECTORS) q.load(tile);
      converged = jacobi.diagonalize(erratic);
      if (VECTORS) jacobi.multiply(q);
    }
    if (erratic) coupled = 0;
  }
  if (VECTORS) q.load(tile);
  __syncwarp();  // a vote does not order the reads of T above before QL's stores
  return converged & t.diagonalize(n, coupled, [&](int i, RealOf<T> c, RealOf<T> s) {
    if (VECTORS) q.rotate(i, c, s);
  });
}
