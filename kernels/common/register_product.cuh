// A block forms a SIDE x SIDE tile of a product without the tensor cores, and each thread sums OWN
// x OWN entries of it. A *line* is a row of the left operand, or the conjugate of a column of the
// right operand.
#pragma once
#include "common/scalars.cuh"

using namespace shapes::Gram;
constexpr int DEPTH = 16, ACROSS = SIDE / OWN;

// DEPTH entries of SIDE lines, transposed. A thread's OWN lines come in chunks of one
// 16-byte load, and neighbouring threads have neighbouring chunks.
template <class T>
struct Slice {
  static constexpr int RUN = Vector<T>::LENGTH, CHUNKS = OWN / RUN;
  Vector<T> chunks[DEPTH][SIDE / RUN + 1];

  static INLINE int line(int thread, int m) { return (m / RUN * ACROSS + thread) * RUN + m % RUN; }
  INLINE T& at(int depth, int i) { return chunks[depth][i / RUN].entries[i % RUN]; }
  INLINE void store(const T (&fetched)[OWN]) {
#pragma unroll
    for (int m = 0; m < OWN; ++m)
      at(threadIdx.x % DEPTH, m * ACROSS + threadIdx.x / DEPTH) = fetched[m];
  }
  INLINE void load(int depth, int thread, T (&own)[OWN]) const {
#pragma unroll
    for (int p = 0; p < CHUNKS; ++p) {
      const Vector<T> chunk = chunks[depth][p * ACROSS + thread];
#pragma unroll
      for (int r = 0; r < RUN; ++r) own[p * RUN + r] = chunk.entries[r];
    }
  }
};

template <class T>
INLINE void add_products(T (&sums)[OWN][OWN], const Slice<T>& rows, const Slice<T>& columns) {
#pragma unroll
  for (int depth = 0; depth < DEPTH; ++depth) {
    T left[OWN], right[OWN];
    rows.load(depth, threadIdx.x / ACROSS, left), columns.load(depth, threadIdx.x % ACROSS, right);
#pragma unroll
    for (int r = 0; r < OWN; ++r)
#pragma unroll
      for (int c = 0; c < OWN; ++c) sums[r][c] = fma(left[r], conj(right[c]), sums[r][c]);
  }
}
