// Indexing for the kernels in which a thread computes one entry of a batch of matrices.
#pragma once
#include "calculus/algebra.cuh"

// Matrices or their adjoints, read in double precision. A null pointer stands for zeros.
template <class T>
struct View {
  using Wide = decltype(widened(T()));

  Strided<T> stored;
  Offset conjugates;

  INLINE Wide operator()(Offset matrix, int row, int column) const {
    if (!stored.data) return 0;
    const Wide x = widened(stored(matrix, row, column));
    return conjugates ? conj(x) : x;
  }
};

// A loss's gradient by the eigenvalues or singular values. For each matrix, also the norm of that
// gradient, and the norm of the gradients by all vectors.
template <class Real>
struct Slopes {
  View<Real> by_values;
  const double *of_values, *of_vectors;
};

struct Extent {
  Offset entries, rows, columns;
};

// This thread's entry of a contiguous result.
struct Position {
  Offset index, matrix;
  int row, column;
  bool exists;

  INLINE explicit Position(Extent extent)
      : index(Offset(blockIdx.x) * blockDim.x + threadIdx.x), exists(index < extent.entries) {
    const Offset line = quotient(index, extent.columns, extent);
    matrix = quotient(line, extent.rows, extent);
    row = line - matrix * extent.rows, column = index - line * extent.columns;
  }

  // A division of 64 bits would take longer than the rest of these kernels.
  static INLINE Offset quotient(Offset a, Offset b, Extent extent) {
    return extent.entries >> 31 ? a / b : unsigned(a) / unsigned(b);
  }
};
