// Scales results back, finds the matrices that have failed, and sets their statuses.
#include "common/collectives.cuh"
#include "scaling/per_matrix.cuh"
#include "scaling/powers.cuh"

struct Power {
  PerMatrix exponent;
  Offset halves;  // the factor is 2^(exponent * halves / 2)
};

// A warp multiplies RESCALED_RUN entries in place by their matrix's factors `first` and `second`.
// If an entry is then not finite, it flags the matrix in `not_finite`.
template <class T>
__global__ void rescale(T* x, Offset matrices, Offset entries, Power first, Power second,
                        int* not_finite) {
  constexpr int RUN = shapes::Status::RESCALED_RUN;
  const Offset run = Offset(blockIdx.x) * (blockDim.x / 32) + warp_index();
  const Offset runs = (entries + RUN - 1) / RUN, matrix = run / runs, start = run % runs * RUN;
  if (matrix >= matrices) return;
  x += matrix * entries + start;
  const int halves =
      first.exponent[matrix] * first.halves + second.exponent[matrix] * second.halves;
  for (int i = lane_index(); i < RUN && start + i < entries; i += 32) {
    T entry = x[i];
    if (halves & 1) entry = RealOf<T>(0.7071067811865476) * entry;
    if (halves) x[i] = entry = times_any_power_of_two(entry, (halves + 1) >> 1);
    if (!is_finite<T>(magnitude(entry))) not_finite[matrix] = 1;
  }
}

// One possible cause of failure. The rule applies to a matrix whose `found` is not 0 and, if `only`
// is given, equals that. The matrix's status is then `code` or, if none is given, `found` itself.
struct StatusRule {
  PerMatrix found;
  Offset only, code;
};

using namespace shapes::Status;

struct StatusRules {
  StatusRule ranked[MOST_RULES];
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

// A block sets one matrix's status, and if the matrix has failed, fills its results `first` and
// `second` with NaN. The first rule that applies wins, so callers list causes before their effects.
// For example, an input that is not finite also fails to factor, but the user needs to hear that it
// is not finite.
template <class Real>
__global__ void set_status(StatusRules rules, Numbers<Real> first, Numbers<Real> second,
                           int* info) {
  int status = SOLVED;
#pragma unroll
  for (const StatusRule& rule : rules.ranked) {
    const int found = rule.found[blockIdx.x];
    if (!status && found && (!rule.only || found == rule.only))
      status = rule.code ? rule.code : found;
  }
  __syncthreads();  // `info` may be what a rule reads
  if (threadIdx.x == 0) info[blockIdx.x] = status;
  if (status) first.spoil(blockIdx.x), second.spoil(blockIdx.x);
}
