// A block lists what a merge's product still needs after deflation: the halves' columns that enter
// it (its *terms*), the columns of the secular roots, and how each deflated column is formed.
//
// Terms and columns are listed in vectors of 16 bytes, so that the product reads and writes whole
// vectors. A vector is listed if any of its entries is needed.
#pragma once
#include "common/tile_product.cuh"
#include "tree/vectors.cuh"

using namespace shapes::Merges;

INLINE constexpr int term_capacity(int size) { return ceil_div(size / 2, TERM_STEP) * TERM_STEP; }
INLINE constexpr int column_capacity(int size) { return ceil_div(size, COLUMN_STEP) * COLUMN_STEP; }

template <class Real>
struct alignas(16) RootColumn {
  Point<Real> root;
  Real factor;
};

// A deflated pair, or the head of a chain of rotations. Its column of the merged vectors is
// `diagonal` times its source's, plus `factor` times the sum of z times the sources before it.
template <class Real>
struct alignas(16) ChainLink {
  Real z, factor, diagonal;
};
struct alignas(8) ChainPlace {
  int source, column;
};
static_assert(sizeof(RootColumn<double>) == RECORD_ENTRIES * sizeof(double) &&
              sizeof(ChainLink<double>) == RECORD_ENTRIES * sizeof(double));

// In place of a position's column.
constexpr int CHAIN_HEAD = -1, LONE_SURVIVOR = -2;

template <class Real>
struct Survivors {
  static constexpr int LENGTH = Vector<Real>::LENGTH;

  int* counts;              // of the terms in each half, of the columns, and of the links
  int* terms;               // [2][term_capacity / LENGTH]: where each vector starts
  Real *poles, *shares;     // [2][term_capacity], of the terms in that list
  int* columns;             // [column_capacity / LENGTH]
  RootColumn<Real>* roots;  // [column_capacity]
  ChainLink<Real>* links;   // [size], in the order of their positions
  ChainPlace* places;       // [size]

  INLINE Survivors at(Offset merge, int size) const {
    const Offset i = merge * 2 * term_capacity(size), j = merge * column_capacity(size);
    return {counts + merge * COUNTS,
            terms + i / LENGTH,
            poles + i,
            shares + i,
            columns + j / LENGTH,
            roots + j,
            links + merge * size,
            places + merge * size};
  }
};

// The block calls emit(place, i) for each i < count that is wanted, and returns how many are.
template <class Wanted, class Emit>
INLINE int compact(int count, int* warp_counts, Wanted wanted, Emit emit) {
  int total = 0;
  for (int first = 0; first < count; first += blockDim.x) {
    const int i = first + threadIdx.x;
    const bool own = i < count && wanted(i);
    const unsigned votes = __ballot_sync(ALL_LANES, own);
    if (lane_index() == 0) warp_counts[warp_index()] = __popc(votes);
    __syncthreads();
    int place = total + __popc(votes & ((1u << lane_index()) - 1));
    for (int warp = 0; warp < blockDim.x / 32; ++warp) {
      place += warp < warp_index() ? warp_counts[warp] : 0;
      total += warp_counts[warp];
    }
    if (own) emit(place, i);
    __syncthreads();
  }
  return total;
}

template <class Real>
struct SurvivorList {
  static constexpr int LENGTH = Vector<Real>::LENGTH;

  const Merge<Real> merge;
  const Survivors<Real> out;
  const Real* const first_row;  // of the merged vectors, to be made positive; may be null
  int *const position_of, *const column_at;  // scratch: by source, and by position
  int* const warp_counts;                    // in shared memory
  const int size, half = size / 2, roots = *merge.deflation.equation.count;

  INLINE UpdateColumn<Real> update_column(int column) const {
    UpdateColumn<Real> own(merge, column);
    if (first_row && first_row[column] < 0) own.negate();
    return own;
  }

  INLINE void invert() {
    for (int i = threadIdx.x; i < size; i += blockDim.x)
      position_of[i] = 0, column_at[i] = LONE_SURVIVOR;
    __syncthreads();
    for (int i = threadIdx.x; i < size; i += blockDim.x) {
      position_of[merge.update.source[i]] = i;
      const int slot = merge.columns.slot[i], p = merge.deflation.position[slot];
      if (slot < roots) continue;
      column_at[p] = i;
      if (const int survivor = merge.deflation.survivor[p]; survivor >= 0)
        atomicExch(column_at + merge.deflation.position[survivor], CHAIN_HEAD);
    }
    __syncthreads();
  }

  // Returns the number of entries in the vectors that go to `list`.
  template <class Counts>
  INLINE int list_vectors(int count, int* list, Counts counts) {
    const auto any_counts = [&](int vector) {
      bool any = false;
#pragma unroll
      for (int k = 0; k < LENGTH; ++k) any |= counts(vector * LENGTH + k);
      return any;
    };
    return LENGTH * compact(count / LENGTH, warp_counts, any_counts,
                            [&](int place, int vector) { list[place] = vector * LENGTH; });
  }

  // The last step is filled up with terms that lie outside the half, and have no share.
  INLINE void list_terms(int side) {
    const int first = side * term_capacity(size), *positions = position_of + side * half;
    int* terms = out.terms + first / LENGTH;
    const int count = list_vectors(
        half, terms, [&](int i) { return merge.deflation.survivor[positions[i]] >= 0; });
    for (int i = threadIdx.x; i < term_capacity(2 * count); i += blockDim.x) {
      const UpdateRow<Real> row(merge, i < count ? positions[terms[i / LENGTH] + i % LENGTH] : 0);
      out.poles[first + i] = i < count ? row.pole : AWAY_FROM_ALL_ROOTS;
      out.shares[first + i] = i < count ? row.share : 0;
      if (i >= count && i % LENGTH == 0) terms[i / LENGTH] = half;
    }
    if (threadIdx.x == 0) out.counts[side] = count;
  }

  // The last tile is filled up with columns that lie outside the merge.
  INLINE void list_columns() {
    const auto is_root = [&](int column) { return merge.columns.slot[column] < roots; };
    const int count = list_vectors(size, out.columns, is_root);
    for (int i = threadIdx.x; i < column_capacity(count); i += blockDim.x) {
      RootColumn<Real> root = {{-AWAY_FROM_ALL_ROOTS, 0}, 0};
      if (i >= count) {
        if (i % LENGTH == 0) out.columns[i / LENGTH] = size;
      } else if (const int column = out.columns[i / LENGTH] + i % LENGTH; is_root(column)) {
        const UpdateColumn<Real> own = update_column(column);
        root = {own.root, own.factor * Fragments<Real>::UNIT_SCALE};
      }
      out.roots[i] = root;
    }
    if (threadIdx.x == 0) out.counts[2] = count;
  }

  INLINE void list_links() {
    const int links = compact(
        size, warp_counts, [&](int p) { return column_at[p] != LONE_SURVIVOR; },
        [&](int place, int p) {
          const Real z = merge.deflation.survivor[p] < 0 ? 0 : merge.update.z[p];
          const UpdateColumn<Real> own = update_column(max(column_at[p], 0));
          out.links[place] = {z, own.factor, own.diagonal};
          out.places[place] = {merge.update.source[p], column_at[p]};
        });
    if (threadIdx.x == 0) out.counts[3] = links;
  }

  INLINE void list() {
    invert();
    list_terms(0), list_terms(1);
    list_columns();
    list_links();
  }
};
