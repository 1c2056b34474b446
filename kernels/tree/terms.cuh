// The operands of the merges' products, and the lists of their *terms*: the columns of the left
// operand that have not deflated. A list names those columns in vectors of 16 bytes.
#pragma once
#include "tree/survivors.cuh"

// Term i is a column of the left operand, times shares[i] / (poles[i] - root).
template <class Real>
struct TermList {
  int* count;
  int* columns;  // where each vector starts: in the operand, or at ~column in its moments
  Real *poles, *shares;

  INLINE TermList at(Offset list, int capacity) const {
    const Offset i = list * capacity;
    return {count + list, columns + i / Vector<Real>::LENGTH, poles + i, shares + i};
  }

  // A warp ends the list. It fills the last step with terms that lie outside, and have no share.
  INLINE void close(int length, int outside) const {
    if (const int i = length + lane_index(); i < ceil_div(length, TERM_STEP) * TERM_STEP) {
      poles[i] = AWAY_FROM_ALL_ROOTS, shares[i] = 0;
      if (i % Vector<Real>::LENGTH == 0) columns[i / Vector<Real>::LENGTH] = outside;
    }
    if (lane_index() == 0) *count = length;
  }

  INLINE void set(int i, int column, const Real* own_poles, const Real* own_shares) const {
    const Vector<Real> first = *reinterpret_cast<const Vector<Real>*>(own_poles);
    const Vector<Real> second = *reinterpret_cast<const Vector<Real>*>(own_shares);
    columns[i / Vector<Real>::LENGTH] = column;
    *reinterpret_cast<Vector<Real>*>(poles + i) = first;
    *reinterpret_cast<Vector<Real>*>(shares + i) = second;
  }
};

// A merge takes a product for each of its halves, or a single one for whole rows of a matrix.
template <class Real>
struct Level {
  Survivors<Real> lists;
  Offset size, by_halves;

  INLINE int side(int product) const { return product & int(by_halves); }
  INLINE Survivors<Real> merge(int product) const { return lists.at(product >> by_halves, size); }
  INLINE TermList<Real> terms(int product) const {
    const Survivors<Real> own = merge(product);
    const TermList<Real> both = {own.counts, own.terms, own.poles, own.shares};
    return both.at(side(product), term_capacity(size));
  }
};

// An operand for each product: the matrices, cut every `down` rows or `across` columns unless 0.
template <class Real>
struct Blocks {
  RowsBatch<Real> matrices;
  Offset per_matrix, down, across;

  INLINE Rows<Real> operator[](unsigned product) const {
    const int i = product % unsigned(per_matrix);
    Rows<Real> own = matrices[product / unsigned(per_matrix)].from(i * down, i * across);
    if (down) own.rows = min(own.rows, int(down));
    if (across) own.columns = max(0, min(own.columns, int(across)));
    return own;
  }
};

// The listed columns as the left operand of a TileProduct. The list is read a step ahead.
template <class Real, bool HAS_MOMENTS>
struct ListedTerms : Operand<Real, 4, true, false, UnitScale<Real>> {
  const int* list;  // from this lane's on
  int steps;        // in which this lane has a vector; after those it repeats its last
  Rows<Real> moments = {};
  int next = steps > 0 ? *list : 0;

  INLINE void fetch(int step) {
    Rows<Real> from = this->x.from(0, next);
    if (HAS_MOMENTS && next < 0) from = {moments.data + ~next, moments.stride, from.rows, 1};
    this->copy_vectors(from);
    if (step + 1 < steps) next = list[(step + 1) * STEP_VECTORS];
  }
};
