// Computes any single entry of U, the eigenvectors of a merge's rank-one update, from the O(size)
// numbers of its `Merge`. U includes the Givens rotations of deflation.
#pragma once
#include "tree/records.cuh"

constexpr int AWAY_FROM_ALL_ROOTS = 16;

// What an entry needs of its row.
template <class Real>
struct alignas(16) UpdateRow {
  Real pole;
  Real share;  // of its survivor's weight
  Real z;
  int position;

  UpdateRow() = default;
  INLINE UpdateRow(const Merge<Real>& merge, int position) : position(position) {
    const Secular<Real>& equation = merge.deflation.equation;
    const int survivor = merge.deflation.survivor[position];
    z = survivor < 0 ? 0 : merge.update.z[position];
    pole = survivor < 0 ? AWAY_FROM_ALL_ROOTS : equation.poles[survivor];
    share = survivor < 0 ? 0 : divide(z, equation.z[survivor]) * merge.weights[survivor];
  }
};

// What an entry needs of its column.
template <class Real>
struct UpdateColumn {
  Point<Real> root = {};
  int position = -1, chain_start = 0;  // of a deflated pair
  Real factor = 0, diagonal = 1;

  INLINE UpdateColumn(const Merge<Real>& merge, int column) {
    const Deflation<Real>& deflation = merge.deflation;
    const int slot = merge.columns.slot[column];
    if (slot < *deflation.equation.count) {
      root = root_at(deflation.equation, merge.roots, slot);
      factor = divide(Real(1), merge.columns.norm[column]);
      return;
    }
    position = deflation.position[slot];
    if (deflation.survivor[position] < 0) return;  // a unit vector
    const Real z = merge.update.z[position], gathered = deflation.gathered[position];
    const Real inverse = inverse_sqrt(fma(gathered, gathered, z * z));
    chain_start = deflation.position[deflation.survivor[position]];
    factor = divide(z * inverse, gathered), diagonal = -gathered * inverse;
  }

  INLINE void negate() { factor = -factor, diagonal = -diagonal; }

  INLINE Real entry(UpdateRow<Real> row) const {
    const Real of_root = row.share * reciprocal(root.distance_to(row.pole));
    const Real of_chain = chain_start <= row.position && row.position < position ? row.z : 0;
    return row.position == position ? diagonal : factor * (position < 0 ? of_root : of_chain);
  }
};
