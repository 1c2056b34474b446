// The table that says where each matrix of a padded batch lies, and where its results go.
#pragma once
#include "common/collectives.cuh"

template <class T>
struct Member {
  const T* data;
  Offset row_stride, column_stride, order;
  RealOf<T>* values;  // for its eigenvalues
  T* entries;         // for its eigenvectors or its function, by rows

  INLINE T operator()(int row, int column) const {
    return data[row * row_stride + column * column_stride];
  }
};
static_assert(sizeof(Member<float>) == shapes::Padding::MEMBER_WORDS * sizeof(Word));

// The solver starts at the last row of an upper triangle. This is the row that comes i-th for it.
INLINE int row_in_turn(int i, int n, bool lower) { return lower ? i : n - 1 - i; }
