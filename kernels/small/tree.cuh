// One block takes all merges of divide and conquer for a matrix of at most SIZE rows, from the
// solved leaves up to the root.
//
// The merges of a level run side by side, each in its own warps. A merge multiplies its halves'
// eigenvectors in shared memory by U, the eigenvectors of its rank-one update, and U itself is
// never stored. The root's product goes to the registers in which the back-transformation wants it,
// so shared memory never holds more than the root's two halves.
//
// Each leaf has room for LEAF rows, and a shorter leaf is followed by zeros. A *place* is an index
// that counts those gaps, and a *row* or a *column* is an index that does not.
#pragma once
#include "tree/level.cuh"
#include "tridiag/one_stage/columns.cuh"

// In the root's product and after it, a group of LANES lanes holds COLUMNS columns.
template <class T, int SIZE, int LEAF, int THREADS, int LANES, int COLUMNS>
struct BlockTree {
  using Real = RealOf<T>;
  using Held = HeldColumns<T, LANES, SIZE / LANES, COLUMNS>;
  static constexpr int HALF = SIZE / 2, LEAVES = SIZE / LEAF, LENGTH = Vector<Real>::LENGTH;
  static constexpr int ROOT_LANES = THREADS / (LEAVES * (LEAF > 8 ? 16 : 8));  // to a secular root
  using Level = LevelShared<Real, SIZE, LEAVES / 2>;
  static_assert(ROOT_LANES >= 1 && THREADS / LANES * COLUMNS >= SIZE && LANES >= COLUMNS);
  static_assert(HALF % Held::STRIPE == 0 && LEAF % LENGTH == 0 && 2 * THREADS >= 32 * LEAVES);

  alignas(16) Real columns[SIZE][HALF + LENGTH];  // by places from the top of their half
  Real w[SIZE], ends[2 * SIZE];
  int converged[2 * LEAVES];  // a level of m blocks has the m entries from index m

  // The row at a place, or SIZE in a gap.
  static INLINE int row_at(unsigned place, int leaf) {
    return place % LEAF < leaf ? place / LEAF * leaf + place % LEAF : SIZE;
  }

  // Neighbouring groups hold neighbouring columns, so that they store whole sectors of a row.
  static INLINE int column(int c) {
    return (warp_index() * COLUMNS + c) * (32 / LANES) + lane_index() / LANES;
  }

  // Of a level with so many blocks, of `size` rows each.
  INLINE Spectrum<Real> spectrum(int block, int blocks, int size) {
    return Spectrum<Real>{w, ends, converged + blocks}.at(block, size);
  }

  // Starts to copy the results of `solve_leaves`, from this block's first leaf on.
  INLINE void fetch_leaves(Spectrum<Real> from, const Real* v, int leaf) {
    for (int i = threadIdx.x; i < LEAVES * leaf; i += THREADS) {
      start_copy(w + i, from.w + i);
      start_copy(ends + 2 * i, from.ends + 2 * i);
      start_copy(ends + 2 * i + 1, from.ends + 2 * i + 1);
    }
    if (threadIdx.x < LEAVES)
      start_copy(converged + LEAVES + threadIdx.x, from.converged + threadIdx.x);
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < SIZE * LEAF; i += THREADS) {
      const int place = i / LEAF, j = i % LEAF, row = row_at(place, leaf);
      if (j < leaf)
        start_copy_if(row < SIZE, &columns[place / LEAF * leaf + j][place % HALF],
                      v + (row < SIZE ? row * leaf + j : 0));
    }
  }

  // diag(V_left, V_right) U in place, for merges of MERGED places. A thread takes one column, or
  // with two lanes to a root one half of it.
  template <int MERGED>
  INLINE void multiply(Level& level, int leaf) {
    constexpr int SET = THREADS / (SIZE / MERGED), ACROSS = SET / ROOT_LANES;
    constexpr int PASSES = ROOT_LANES == 1 ? 2 : 1, ROWS = MERGED / ROOT_LANES / PASSES;
    const int index = threadIdx.x / SET, own = threadIdx.x % ACROSS, size = MERGED / LEAF * leaf;
    const int top = threadIdx.x % SET / ACROSS * ROWS, above = index * MERGED % HALF;
    const UpdateColumn<Real> u(level.record(index, size), min(own, size - 1));
    Vector<Real> sums[PASSES][ROWS / LENGTH] = {};
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass) {
      const int left = index * size + (pass || 2 * top >= MERGED ? size / 2 : 0);
#pragma unroll 2
      for (int i = left; i < left + size / 2; ++i) {
        const Real factor = u.entry(level.rows[i]);
        const auto* from = reinterpret_cast<Vector<Real>*>(columns[i] + above + top + pass * ROWS);
#pragma unroll
        for (int r = 0; r < ROWS / LENGTH; ++r) {
          const Vector<Real> run = from[r];
#pragma unroll
          for (int k = 0; k < LENGTH; ++k)
            sums[pass][r].entries[k] = fma(run.entries[k], factor, sums[pass][r].entries[k]);
        }
      }
    }
    __syncthreads();
    auto* to = reinterpret_cast<Vector<Real>*>(columns[index * size + own] + above + top);
#pragma unroll
    for (int r = 0; r < PASSES * ROWS / LENGTH && own < size; ++r)
      to[r] = sums[r / (ROWS / LENGTH)][r % (ROWS / LENGTH)];
  }

  template <int MERGED = 2 * LEAF>
  INLINE void multiply(Level& level, int leaf, int merges) {
    if constexpr (MERGED < SIZE) {
      if (merges == SIZE / MERGED)
        multiply<MERGED>(level, leaf);
      else
        multiply<2 * MERGED>(level, leaf, merges);
    }
  }

  // Every merge, and every product but the root's. e and `tilts` start at this block's first leaf.
  INLINE void climb(Level& level, const Real* e, const Real* tilts, int leaf, MergeOptions options,
                    bool vectors) {
#pragma unroll 1
    for (int merges = LEAVES / 2, size = 2 * leaf; merges > 0; merges /= 2, size *= 2) {
      const int index = threadIdx.x * merges / THREADS;
      level.template merge<ROOT_LANES>(
          WarpSet::of(THREADS / merges), index, size, spectrum(2 * index, 2 * merges, size / 2),
          TornTerm<Real>(e, tilts, index, size, leaf), options, spectrum(index, merges, size));
      if (vectors) multiply(level, leaf, merges);
    }
  }

  // Each lane of a group forms one entry of U, for one of the group's columns, and shares it.
  INLINE void multiply_root(Level& level, int leaf, Held& held) {
    constexpr int RUN = Held::RUN, STRIPES = Held::STRIPES / 2, ABREAST = LANES / COLUMNS;
    struct alignas(RUN * sizeof(Real)) Run {
      Real entries[RUN];
    };
    const int size = LEAVES * leaf, lane = threadIdx.x % LANES;
    const UpdateColumn<Real> u(level.record(0, size), min(column(lane % COLUMNS), size - 1));
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Real sums[STRIPES * RUN][COLUMNS] = {};
      const int left = half * size / 2, end = left + size / 2;
#pragma unroll 2
      for (int first = left; first < end; first += ABREAST) {
        const Real entry = u.entry(level.rows[min(first + lane / COLUMNS, end - 1)]);
#pragma unroll
        for (int m = 0; m < ABREAST; ++m) {
          Real factors[COLUMNS];
#pragma unroll
          for (int c = 0; c < COLUMNS; ++c)
            factors[c] =
                LANES > 1 ? from_lane(entry, lane_index() - lane + m * COLUMNS + c) : entry;
          if (m > 0 && first + m >= end) break;
#pragma unroll
          for (int s = 0; s < STRIPES; ++s) {
            const Run run = *reinterpret_cast<const Run*>(columns[first + m] + Held::row(s * RUN));
#pragma unroll
            for (int k = 0; k < RUN * COLUMNS; ++k) {
              Real& sum = sums[s * RUN + k / COLUMNS][k % COLUMNS];
              sum = fma(run.entries[k / COLUMNS], factors[k % COLUMNS], sum);
            }
          }
        }
      }
#pragma unroll
      for (int r = 0; r < STRIPES * RUN; ++r)
#pragma unroll
        for (int c = 0; c < COLUMNS; ++c) held.z[half * STRIPES * RUN + r][c] = sums[r][c];
    }
  }
};
