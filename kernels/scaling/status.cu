// Finding what went wrong with each matrix of a result, and settling its status.
#include "common/collectives.cuh"
#include "scaling/powers.cuh"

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

// A warp multiplies one row by two powers, in place. It flags a matrix with an entry that is then
// not finite.
template <class T>
__global__ void rescale(T* x, Offset total_rows, int rows, int columns, Power first, Power second,
                        int* not_finite) {
  const Offset row = Offset(blockIdx.x) * (blockDim.x / 32) + warp_index(), matrix = row / rows;
  if (row >= total_rows) return;
  const int halves =
      first.exponent[matrix] * first.halves + second.exponent[matrix] * second.halves;
  for (int column = lane_index(); column < columns; column += 32) {
    T entry = x[row * columns + column];
    if (halves & 1) entry = RealOf<T>(0.7071067811865476) * entry;
    if (halves)
      x[row * columns + column] = entry = times_any_power_of_two(entry, (halves + 1) >> 1);
    if (!is_finite<T>(magnitude(entry))) not_finite[matrix] = 1;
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
