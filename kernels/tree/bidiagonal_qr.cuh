// The SVD of an upper bidiagonal matrix of at most 32 rows, by implicit QR (LAPACK: bdsqr).
//
// The lanes share the work as in ql.cuh. The caller scales the matrix so that its largest entries
// are near 2^TOP_EXPONENT. stedc/tree/bidiagonal_qr.py is the twin.
#pragma once
#include "tree/ql.cuh"

// (f, g) = r (c, s), with c >= 0 (LAPACK: lartg). A faint pair is left as it is.
template <class Real>
struct Givens {
  static constexpr Real FAINT_SQUARES =
      Traits<Real>::SMALLEST_COUPLING * Traits<Real>::SMALLEST_COUPLING / Traits<Real>::EPS;
  Real c, s, r;

  INLINE Givens(Real f, Real g) {
    const Real squares = fma(f, f, g * g), inverse = copysign(inverse_sqrt(squares), f);
    const bool faint = squares < FAINT_SQUARES;
    c = faint ? 1 : f * inverse, s = faint ? 0 : g * inverse, r = faint ? f : squares * inverse;
  }
};

template <class Real, int SIZE, int LANES>
struct SmallBidiagonal : SmallRows<Real, SIZE, LANES> {
  using Base = SmallRows<Real, SIZE, LANES>;
  using Base::rows, Base::swept, Base::own, Base::OWN, Base::IS_LONE, Base::SMALLEST_COUPLING;
  using typename Base::Lanes, typename Base::Row;

  // Where this is negative, the caller must negate one of the two vectors.
  INLINE Real signed_value(int i) const { return rows[i].d; }

  // The place of singular value i in ascending order. Of equal ones, the last row's comes first.
  INLINE int rank(int i, int n) const {
    const Real value = fabs(rows[i].d);
    int below = 0;
#pragma unroll
    for (int j = 0; j < SIZE; ++j)
      below += j < n && (j > i ? fabs(rows[j].d) <= value : fabs(rows[j].d) < value);
    return below;
  }

  // Of the n rows given to `set`. All lanes of a warp must call this. left(i, c, s) and
  // right(i, c, s) mix columns i and i + 1, as VectorRows::rotate. Returns whether it converged.
  template <class Left, class Right>
  INLINE bool diagonalize(int n, Left left, Right right) {
    const Real growth = Traits<Real>::EPS * reciprocal(Real(n));
    Real unit = Traits<Real>::EPS;
    const auto negligible = [&](int, Real d, Real e, Real next) {
      return splits(d, e, next, SMALLEST_COUPLING / Traits<Real>::EPS, unit);
    };
    unsigned coupled = ALL_LANES >> (32 - n) >> 1;
    coupled &= ~this->template take_over<false>(0, n - 1, negligible);
    for (int done = 0; done < SWEEPS_PER_EIGENVALUE * n && __any_sync(ALL_LANES, coupled); ++done) {
      const int bottom = 32 - __clz(coupled);
      const int top = coupled ? 32 - __clz(~coupled & ((1u << bottom) - 1)) : SIZE;
      const bool shifted = is_steady(top, bottom);
      if (coupled) sweep(top, bottom, shifted, left, right);
      unit += growth;
      coupled &= ~this->template take_over<IS_LONE>(top, bottom, negligible);
    }
    return !coupled;
  }

  // Whether the block's diagonal stays within a factor STEADY of its largest entry. The leading
  // word of each number is enough to tell.
  INLINE bool is_steady(int top, int bottom) const {
    constexpr int DROPPED = 8 * sizeof(Real) - 32;
    int largest = 0, least = 0x7fffffff;
#pragma unroll
    for (int m = 0; m < OWN; ++m)
      if (const int i = own(m); top <= i && i <= bottom) {
        const Row row = rows[i];
        const int d = magnitude(row.d) >> DROPPED, e = magnitude(row.e) >> DROPPED;
        largest = max(largest, max(d, i < bottom ? e : 0)), least = min(least, d);
      }
    largest = group_max<LANES>(largest), least = -group_max<LANES>(-least);
    return largest - least < int((magnitude(Real(STEADY)) - magnitude(Real(1))) >> DROPPED);
  }

  // Wilkinson's shift for B B^T: the singular value of the last two rows that is nearer to the
  // last diagonal entry.
  INLINE Real shift(int bottom) const {
    const Real f = fabs(rows[bottom - 1].d), h = fabs(rows[bottom].d);
    const Real coupling = rows[bottom - 1].e * rows[bottom - 1].e;
    const Real sum = fma(f + h, f + h, coupling), difference = fma(f - h, f - h, coupling);
    const Real larger = fma(sum, inverse_sqrt(sum), difference * inverse_sqrt(difference)) / 2;
    return h * h > fma(f, f, coupling) ? larger : f * (h * reciprocal(larger));
  }

  // One step on the unreduced block from `top` to `bottom`.
  template <class Left, class Right>
  INLINE void sweep(int top, int bottom, bool shifted, Left left, Right right) {
    constexpr int RUN = 4;  // steps outside the block are skipped this many at a time
    const unsigned block = (1u << bottom) - (1u << top);
    const bool writes = Lanes::rank() == 0;
    Row* const to = IS_LONE ? rows : swept;
    const Real sigma = shift(bottom);
    Row row = rows[top], ahead = rows[top + 1];
    Real f = shifted ? fabs(row.d) - sigma : row.d;
    Real g = shifted ? row.e * (row.d * reciprocal(fabs(row.d) + sigma)) : row.e;
    // Without a shift, f and g share the sine of the last left rotation. It is kept apart.
    Real factor = 1, above = 0;
#pragma unroll
    for (int run = 0; run < SIZE - 1; run += RUN) {
      if (!(block >> run & ((1 << RUN) - 1))) continue;
#pragma unroll
      for (int i = run; i < run + RUN; ++i) {
        if (i > SIZE - 2 || !(block >> i & 1)) continue;
        const Row next = ahead;
        if (i < SIZE - 2) ahead = rows[i + 2];
        const Givens<Real> columns(f, g);
        if (i > 0 && writes && i > top) to[i - 1] = {above, factor * columns.r};
        const Real coupling = shifted ? fma(columns.c, row.e, -columns.s * row.d) : 0;
        const Real below = columns.c * next.d;
        const Givens<Real> lines(fma(columns.c, row.d, columns.s * row.e), columns.s * next.d);
        const Real sine = shifted ? lines.s : 1;
        above = lines.r, factor = shifted ? 1 : lines.s;
        row = {fma(lines.c, below, -lines.s * coupling), lines.c * next.e};
        f = fma(sine, below, lines.c * coupling), g = sine * next.e;
        right(i, columns.c, -columns.s);
        left(i, lines.c, -lines.s);
      }
    }
    if (writes) to[bottom - 1] = {above, factor * f}, to[bottom] = {row.d, 0};
  }
};
