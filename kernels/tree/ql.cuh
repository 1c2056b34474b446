// QL with Wilkinson's shift, for a matrix of at most 32 rows (LAPACK: steqr).
//
// A group of LANES lanes shares a matrix. Each lane repeats the scalar recurrence, and rotates its
// own rows of the eigenvectors in registers: lane l has the rows l, l + LANES, ... The groups of a
// warp take their sweeps together. The caller scales the matrix so that its largest entries are
// near 2^TOP_EXPONENT. stedc/tree/ql.py is the twin.
#pragma once
#include "common/collectives.cuh"
#include "scaling/powers.cuh"

// Whether e is negligible beside its diagonal neighbours, or at most `floor`.
template <class Real>
INLINE bool splits(Real above, Real e, Real below, Real floor, Real unit = Traits<Real>::EPS / 2) {
  return e * e <= fma(unit * unit, fabs(above * below), floor * floor);
}

// The diagonal and the couplings of one group's matrix, in shared memory.
template <class Real, int SIZE, int LANES>
struct SmallRows {
  using Lanes = LaneGroup<LANES>;
  static constexpr int OWN = ceil_div(SIZE, LANES);
  static constexpr Real SMALLEST_COUPLING = Traits<Real>::SMALLEST_COUPLING;
  static constexpr bool IS_LONE = LANES == 1 && SIZE <= 4;
  static_assert(SIZE <= 32, "a word has a bit for each row");

  struct alignas(2 * sizeof(Real)) Row {
    Real d, e;
  };
  // A sweep reads `rows`, and writes `swept` so as not to overtake the other lanes. A lone lane
  // sweeps in place, since shared memory is what bounds it.
  Row rows[SIZE], swept[SIZE];

  static INLINE int own(int m) { return m * LANES + Lanes::rank(); }

  // The sum flushes a subnormal float32, which `rank` could not tell from zero.
  INLINE void set(int i, Real d, Real e) { swept[i] = {sizeof(Real) == 4 ? d + 0 : d, e}; }

  // Takes over rows top to bottom of `swept`. Returns a bit for each row i among them whose
  // e is negligible(i, d, e, the next d).
  template <bool IN_PLACE, class Negligible>
  INLINE unsigned take_over(int top, int bottom, Negligible negligible) {
    unsigned split = 0;
    if constexpr (IN_PLACE) {
#pragma unroll
      for (int i = 0; i < SIZE - 1; ++i)
        split |= negligible(i, rows[i].d, rows[i].e, rows[i + 1].d) << i;
      return top < bottom ? split & ((1u << bottom) - (1u << top)) : 0;
    }
    if (LANES > 1) __syncwarp();
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const int i = own(m);
      bool found = false;
      if (top <= i && i <= bottom) {
        const Row row = rows[i] = swept[i];
        found = i < bottom && negligible(i, row.d, row.e, swept[i + 1].d);
      }
      const unsigned votes =
          LANES > 1 ? __ballot_sync(ALL_LANES, found) >> Lanes::index() * LANES : found;
      split |= (votes & ALL_LANES >> (32 - LANES)) << m * LANES;
    }
    if (LANES > 1) __syncwarp();
    return split;
  }
};

template <class Real, int SIZE, int LANES>
struct SmallTridiagonal : SmallRows<Real, SIZE, LANES> {
  using Base = SmallRows<Real, SIZE, LANES>;
  using Base::rows, Base::swept, Base::own, Base::OWN, Base::IS_LONE, Base::SMALLEST_COUPLING;
  using typename Base::Lanes, typename Base::Row;

  INLINE Real eigenvalue(int i) const { return rows[i].d; }

  // From row `reached` on only the floor counts: see the twin.
  template <bool IN_PLACE = false>
  INLINE unsigned accept(int top, int bottom, int reached = SIZE) {
    return this->template take_over<IN_PLACE>(top, bottom, [=](int i, Real d, Real e, Real next) {
      return splits(i < reached ? d : 0, e, next, SMALLEST_COUPLING);
    });
  }

  INLINE Real shift(int top) const {
    const Row first = rows[top];
    const Real half = (rows[top + 1].d - first.d) / 2, coupling = first.e * first.e;
    const Real squares = fma(half, half, coupling);
    return first.d - coupling * reciprocal(half + copysign(squares * inverse_sqrt(squares), half));
  }

  // One step on the unreduced block from `top` to `bottom`. rotate(i, c, s) mixes columns i, i + 1.
  template <class Rotate>
  INLINE void sweep(int top, int bottom, Rotate rotate) {
    constexpr int RUN = 4;  // steps outside the block are skipped this many at a time
    const unsigned block = (1u << bottom) - (1u << top);
    const bool writes = Lanes::rank() == 0;
    Row* const to = IS_LONE ? rows : swept;
    const Real sigma = shift(top);
    Real below = rows[bottom].d, pivot = below - sigma, s = 0, c = 1;
    Row ahead = rows[bottom - 1];
#pragma unroll
    for (int run = (SIZE - 2) / RUN * RUN; run >= 0; run -= RUN) {
      if (!(block >> run & ((1 << RUN) - 1))) continue;
#pragma unroll
      for (int i = run + RUN - 1; i >= run; --i) {
        if (i > SIZE - 2 || !(block >> i & 1)) continue;
        const Row row = ahead;
        if (i > 0) ahead = rows[i - 1];
        const Real b = c * row.e, squares = fma_no_ftz(pivot, pivot, row.e * row.e);
        const Real inverse = inverse_sqrt(squares), coupling = s * (squares * inverse);
        s = row.e * inverse, c = pivot * inverse;
        const Real shifted = row.d - sigma, t = fma(s, shifted, c * b);
        if (writes) to[i + 1] = {fma(s, t, below), coupling};
        below = fma(-s, t, row.d), pivot = fma(c, shifted, -s * b);
        rotate(i, c, s);
      }
    }
    if (writes) to[top] = {below, s * pivot};
  }

  // Takes over the n rows given to `set`, and returns a bit for each e that couples two of them.
  // An unreduced block that ends smaller than it starts is reversed, so QL becomes QR: row
  // i then stands at places[i], and the caller must move the eigenvectors' column i there too.
  INLINE unsigned start(int n, unsigned char* places, bool upside_down = false) {
    const unsigned coupled = (ALL_LANES >> (32 - n) >> 1) & ~accept(0, n - 1);
    const auto falls = [&](int top, int bottom) {
      const auto size = [&](int row, int coupling) {
        return max(fabs(swept[row].d), top < bottom ? fabs(swept[coupling].e) / STEADY : 0);
      };
      const Real first = size(top, top), last = size(bottom, max(bottom - 1, 0));
      return upside_down ? last <= first : last < first;
    };
    const auto place = [&](int i, bool reversed, int mirror) {
      places[i] = reversed ? mirror : i;
      if (reversed) rows[i] = {swept[mirror].d, swept[max(mirror - 1, 0)].e};
    };
    if (__popc(coupled) == n - 1) {  // the usual case, which needs no search for the ends
      const bool reversed = falls(0, n - 1);
#pragma unroll
      for (int m = 0; m < OWN; ++m)
        if (own(m) < n) place(own(m), reversed, n - 1 - own(m));
    } else {
#pragma unroll 1
      for (int i = own(0); i < n; i += LANES) {
        const int top = 32 - __clz(~coupled & ((1u << i) - 1));
        const int bottom = i + __ffs(~coupled >> i) - 1;
        place(i, falls(top, bottom), top + bottom - i);
      }
    }
    if (LANES > 1) __syncwarp();
    return coupled;
  }

  // Returns whether it converged.
  template <class Rotate>
  INLINE bool diagonalize(int n, unsigned coupled, Rotate rotate) {
    for (int done = 0; done < SWEEPS_PER_EIGENVALUE * n && __any_sync(ALL_LANES, coupled); ++done) {
      int top = SIZE, bottom = 0;
      if (coupled) {
        top = __ffs(coupled) - 1, bottom = top + __ffs(~(coupled >> top)) - 1;
        sweep(top, bottom, rotate);
      }
      coupled &= ~accept<IS_LONE>(top, bottom, done);
    }
    return !coupled;
  }

  // The place of eigenvalue i in ascending order.
  INLINE int rank(int i, int n) const {
    const Real value = rows[i].d;
    int below = 0;
#pragma unroll
    for (int j = 0; j < SIZE; ++j)
      below += j < n && (j < i ? rows[j].d <= value : rows[j].d < value);
    return below;
  }
};

// A lane's rows of the eigenvectors.
template <class T, int SIZE, int LANES>
struct VectorRows {
  using Lanes = LaneGroup<LANES>;
  static constexpr int OWN = ceil_div(SIZE, LANES);
  T z[OWN][SIZE];

  static INLINE int own(int m) { return m * LANES + Lanes::rank(); }
  static INLINE bool has_row(int m) {
    return (m + 1) * LANES <= SIZE ? !Lanes::looks_on() : own(m) < SIZE;
  }

  // Row i has its 1 in column_of(i).
  template <class ColumnOf>
  INLINE void set_permutation(ColumnOf column_of) {
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const int column = column_of(own(m));
#pragma unroll
      for (int j = 0; j < SIZE; ++j) z[m][j] = column == j ? 1 : 0;
    }
  }

  INLINE void rotate(int i, RealOf<T> c, RealOf<T> s) {
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const T left = z[m][i], right = z[m][i + 1];
      z[m][i] = fma(c, left, -s * right), z[m][i + 1] = fma(c, right, s * left);
    }
  }

  // Also what lies beyond the matrix, and is never used, so that no register keeps an older value.
  INLINE void load(const T (&tile)[SIZE][SIZE | 1]) {
#pragma unroll
    for (int m = 0; m < OWN; ++m)
#pragma unroll
      for (int j = 0; j < SIZE; ++j) z[m][j] = has_row(m) ? tile[own(m)][j] : T(0);
  }

  // Column j goes to column places[j] of the tile.
  INLINE void store(T (&tile)[SIZE][SIZE | 1], const unsigned char* places, int n) const {
#pragma unroll
    for (int j = 0; j < SIZE; ++j) {
      if (j >= n) break;
      const int place = places[j];
#pragma unroll
      for (int m = 0; m < OWN; ++m)
        if (has_row(m)) tile[own(m)][place] = z[m][j];
    }
  }
};

// Pads a group's shared memory to an odd number of its widest loads, to spread groups over banks.
template <class Group>
union OddSized {
  Group group;
  char bytes[(sizeof(Group) / alignof(Group) | 1) * alignof(Group)];
};

// A warp's lanes go over the entries of its first `groups` matrices: visit(group, row, column).
// A lane keeps its row and column from one matrix to the next, so most of an address is found once.
template <int SIZE, class Visit>
INLINE void for_each_entry(int groups, int n, Visit visit) {
  constexpr int AREA = SIZE * SIZE, ABREAST = AREA < 32 ? 32 / AREA : 1;  // matrices at a time
  const int first = lane_index() / AREA;
  if (first >= ABREAST) return;
  const int inverse = 0xffff / n + 1;  // entry * inverse >> 16 is entry / n, for n up to 32
#pragma unroll 1
  for (int entry = lane_index() % AREA; entry < n * n; entry += 32) {
    const int row = entry * inverse >> 16, column = entry - row * n;
#pragma unroll 4
    for (int group = first; group < groups; group += ABREAST) visit(group, row, column);
  }
}
