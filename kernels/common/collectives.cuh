// Sums and maxima over lanes and blocks. Every lane of a warp must take part.
#pragma once
#include "common/scalars.cuh"

constexpr unsigned ALL_LANES = ~0u;

INLINE int lane_index() { return threadIdx.x % 32; }
INLINE int warp_index() { return threadIdx.x / 32; }

// A warp splits into groups of LANES lanes. Any lanes left over join the last group as onlookers:
// their rank is past every row, so they own nothing and add nothing to a sum.
template <int LANES>
struct LaneGroup {
  static constexpr int COUNT = 32 / LANES;
  static constexpr bool HAS_ONLOOKERS = COUNT * LANES < 32;

  static INLINE bool looks_on() { return HAS_ONLOOKERS && lane_index() >= COUNT * LANES; }
  static INLINE int index() { return looks_on() ? COUNT - 1 : lane_index() / LANES; }
  static INLINE int rank() { return looks_on() ? 32 : lane_index() % LANES; }
};

template <class T>
INLINE T from_partner(T x, int flip) {
  return __shfl_xor_sync(ALL_LANES, x, flip);
}
template <class R>
INLINE Complex<R> from_partner(Complex<R> x, int flip) {
  return {from_partner(x.re, flip), from_partner(x.im, flip)};
}

template <class T>
INLINE T from_lane(T x, int lane) {
  return each_part(x, [=](RealOf<T> part) { return __shfl_sync(ALL_LANES, part, lane); });
}

// The compiler then knows that all lanes branch alike on it.
INLINE int from_lane_zero(int x) { return __shfl_sync(ALL_LANES, x, 0); }

// Over each LaneGroup. All its lanes get the same bits.
template <int LANES, class T, class Operation>
INLINE T group_reduce(T x, Operation operation) {
  using Lanes = LaneGroup<LANES>;
  if constexpr (Lanes::HAS_ONLOOKERS) {
#pragma unroll
    for (int step = 1; step < LANES; step *= 2) {
      const T other = __shfl_sync(ALL_LANES, x, lane_index() + step);
      if (Lanes::rank() + step < LANES) x = operation(x, other);
    }
    return __shfl_sync(ALL_LANES, x, Lanes::index() * LANES);
  } else {
#pragma unroll
    for (int flip = LANES / 2; flip > 0; flip /= 2) x = operation(x, from_partner(x, flip));
    return x;
  }
}

template <int LANES, class T>
INLINE T group_sum(T x) {
  return group_reduce<LANES>(x, [](T a, T b) { return a + b; });
}

template <int LANES, class T>
INLINE T group_max(T x) {
  return group_reduce<LANES>(x, [](T a, T b) { return max(a, b); });
}

// Sums each of COUNT values over a group of LANES lanes, which lie APART, and calls emit(i, sum i)
// in one lane each. While the count is even, partners share the values out, so this takes about
// COUNT shuffles.
template <int LANES, int COUNT, int APART = 1, class T, class Emit>
INLINE void group_sums(T* values, Emit emit, int first = 0, bool chosen = true) {
  static_assert(!LaneGroup<LANES>::HAS_ONLOOKERS);
  constexpr int FLIP = LANES / 2 * APART, HALF = COUNT / 2;
  const bool upper = threadIdx.x & FLIP;
  if constexpr (LANES == 1) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
      if (chosen) emit(first + i, values[i]);
  } else if constexpr (COUNT % 2 == 0) {
#pragma unroll
    for (int i = 0; i < HALF; ++i) {
      const T low = values[i], high = values[i + HALF];
      values[i] = (upper ? high : low) + from_partner(upper ? low : high, FLIP);
    }
    group_sums<LANES / 2, HALF, APART>(values, emit, first + upper * HALF, chosen);
  } else {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) values[i] = values[i] + from_partner(values[i], FLIP);
    group_sums<LANES / 2, COUNT, APART>(values, emit, first, chosen && !upper);
  }
}

// Combines x with that of the lanes before it, back to the last lane that `starts` a segment.
// Without such a lane `carry` comes first, which is the last lane's result of the round before.
template <class T, class Operation>
INLINE T segmented_scan(T x, bool starts, T carry, Operation operation) {
  const int lane = lane_index();
  const unsigned started = __ballot_sync(ALL_LANES, starts) << (31 - lane);
  const int reach = started ? __clz(started) : lane;
#pragma unroll
  for (int step = 1; step < 32; step *= 2) {
    const T before = __shfl_sync(ALL_LANES, x, max(lane - step, 0));
    if (step <= reach) x = operation(before, x);
  }
  return started ? x : operation(carry, x);
}

// The sum of COUNT values `stride` apart, added pairwise to keep the chain short.
template <int COUNT, class T>
INLINE T sum_of(const T* values, int stride = 1) {
  if constexpr (COUNT == 1)
    return *values;
  else
    return sum_of<COUNT / 2>(values, stride) +
           sum_of<COUNT - COUNT / 2>(values + COUNT / 2 * stride, stride);
}

// Consecutive whole warps that share a job. All sets of a block pass each barrier together.
struct WarpSet {
  int thread, threads;

  static INLINE WarpSet of(int threads) { return {int(threadIdx.x) % threads, threads}; }
  static INLINE WarpSet whole_block() { return {int(threadIdx.x), int(blockDim.x)}; }

  // `scratch` holds a value for each warp of the block, and is in use until the next barrier.
  template <class T>
  INLINE T maximum(T x, T* scratch) const {
    x = group_max<32>(x);
    if (lane_index() == 0) scratch[warp_index()] = x;
    __syncthreads();
    const int first_warp = warp_index() - thread / 32;
    return group_max<32>(scratch[first_warp + min(lane_index(), threads / 32 - 1)]);
  }
};
