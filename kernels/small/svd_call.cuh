// The arguments of the kernels in svd.cu and tiny_svd.cu, which find a whole SVD in one launch.
#pragma once
#include "common/views.cuh"
#include "scaling/finish.cuh"

// Where the vectors of one side go: entry i of vector j is at data[i * down + j * across].
template <class T>
struct VectorsOut {
  T* data;
  int length, count, down, across;

  INLINE VectorsOut(T* all, Offset matrix, int length, int count, bool as_rows)
      : data(all + matrix * length * count),
        length(length),
        count(count),
        down(as_rows ? 1 : count),
        across(as_rows ? length : 1) {}
};

// The kernels factor a tall m x n matrix as U diag(s) V^H, and store U and the conjugate of V. If
// the caller's matrix was `wide`, this is its transpose, so U goes to vh and sets the signs.
template <class T>
struct SvdCall {
  Strided<T> a;
  Offset batch, m, n, wide;
  Offset skipped, k;    // k triplets are wanted, after the `skipped` largest
  Offset columns_of_u;  // k, or m for a full SVD
  SingularSolution<T> out;

  INLINE VectorsOut<T> u(Offset matrix) const {
    return VectorsOut<T>(wide ? out.vh : out.u, matrix, m, columns_of_u, wide);
  }
  INLINE VectorsOut<T> v(Offset matrix) const {
    return VectorsOut<T>(wide ? out.u : out.vh, matrix, n, k, !wide);
  }
};
