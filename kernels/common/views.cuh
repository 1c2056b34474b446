// The caller's matrices, as kernels read them.
#pragma once
#include "common/scalars.cuh"

// Matrices with any strides, counted in entries.
template <class T>
struct Strided {
  const T* data;
  Offset matrix_stride, row_stride, column_stride;

  INLINE const T& operator()(Offset matrix, int row, int column) const {
    return data[matrix * matrix_stride + row * row_stride + column * column_stride];
  }
};

// The triangle that is read, seen so that its rows are the direction to read along.
template <class T>
struct Triangle {
  Strided<T> stored;
  Offset lower, transposed;

  INLINE bool holds(int row, int column) const { return lower ? column <= row : column >= row; }

  // Entry (row, column) of the Hermitian matrix, where the triangle holds x.
  INLINE T entry(T x, int row, int column) const {
    return row == column ? T(real(x)) : transposed ? conj_no_ftz(x) : x;
  }
  INLINE T operator()(Offset matrix, int row, int column) const {
    return entry(stored(matrix, row, column), row, column);
  }
  // The same for an entry of either triangle.
  INLINE T either(Offset matrix, int row, int column) const {
    const bool is_held = holds(row, column);
    const T x = (*this)(matrix, is_held ? row : column, is_held ? column : row);
    return is_held ? x : conj_no_ftz(x);
  }
};

// Matrices with contiguous rows.
template <class T>
struct RowMajor {
  T* data;
  Offset matrix_stride, row_stride;

  INLINE T& operator()(Offset matrix, int row, int column) const {
    return data[matrix * matrix_stride + row * row_stride + column];
  }
};
