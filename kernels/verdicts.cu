// Finding what went wrong with each matrix of a result, and settling its status.
#include "collective.cuh"
#include "scaling.cuh"

// One integer a matrix, or one for the whole batch; 0 if null.
struct PerMatrix {
  const int* values;
  Offset stride;

  INLINE int operator[](Offset matrix) const { return values ? values[matrix * stride] : 0; }
};

struct Power {
  PerMatrix exponent;
  Offset halves;  // the factor is 2^(exponent * halves / 2)
};

// A warp multiplies one row by two powers. It flags a matrix with an entry that is not finite.
template <class T>
__global__ void rescale(Strided<T> from, Offset total_rows, int rows, int columns, Power first,
                        Power second, T* to, int* before, int* after) {
  const Offset row = Offset(blockIdx.x) * (blockDim.x / 32) + warp_index(), matrix = row / rows;
  if (row >= total_rows) return;
  const int halves =
      first.exponent[matrix] * first.halves + second.exponent[matrix] * second.halves;
  const int k = (halves + 1) >> 1;
  for (int column = lane_index(); column < columns; column += 32) {
    const T given = from(matrix, row % rows, column);
    const T part =
        times_power_of_two(halves & 1 ? RealOf<T>(0.7071067811865476) * given : given, k / 3);
    const T entry = to[row * columns + column] = times_power_of_two(part, k - k / 3);
    if (!is_finite<T>(magnitude(given))) before[matrix] = 1;
    if (!is_finite<T>(magnitude(entry))) after[matrix] = 1;
  }
}

// Speaks where `found` is `only`, or if that is 0, wherever it is not 0. It says `code`, or if
// that is 0, what it found.
struct Verdict {
  PerMatrix found;
  Offset only, code;
};

struct Verdicts {
  Verdict ranked[6];
};

template <class Real>
struct Numbers {
  Real* values;
  Offset per_matrix;

  INLINE void spoil(Offset matrix) const {
    for (Offset i = threadIdx.x; i < per_matrix; i += blockDim.x)
      values[matrix * per_matrix + i] = not_a_number<Real>();
  }
};

// A block gives one matrix the status of the first verdict that speaks.
template <class Real>
__global__ void settle(Verdicts verdicts, Numbers<Real> first, Numbers<Real> second, int* info) {
  int status = SOLVED;
#pragma unroll
  for (const Verdict& verdict : verdicts.ranked) {
    const int found = verdict.found[blockIdx.x];
    if (!status && found && (!verdict.only || found == verdict.only))
      status = verdict.code ? verdict.code : found;
  }
  __syncthreads();  // `info` may be among the verdicts
  if (threadIdx.x == 0) info[blockIdx.x] = status;
  if (status) first.spoil(blockIdx.x), second.spoil(blockIdx.x);
}
