// The band, and how the reflectors of the chase are kept.
#pragma once
#include "common/scalars.cuh"

constexpr int BANDWIDTH = MAX_BANDWIDTH, PASS_SWEEPS = 2 * BANDWIDTH;

// As many as the tensor cores' product has terms, for reals of that size.
INLINE constexpr int block_sweeps(int real_bytes) { return 64 / real_bytes; }
// The entries for each, with its share of T: the 8 x 8 squares on and above the diagonal.
INLINE constexpr int sweep_entries(int real_bytes) {
  return BANDWIDTH + block_sweeps(real_bytes) / 2 + 4;
}

// The chase's reflectors of SWEEPS consecutive sweeps at one position. The chase leaves v and then
// tau in each row, and `factor_sweeps` turns that into an I - V T V^H of the same size.
template <class T>
struct alignas(16) SweepBlock {
  static constexpr int SWEEPS = block_sweeps(sizeof(RealOf<T>)), PER_PASS = PASS_SWEEPS / SWEEPS;

  T rows[SWEEPS][sweep_entries(sizeof(RealOf<T>))];

  // Blocks are stored by passes of PASS_SWEEPS sweeps. In a pass they come as they are applied: the
  // positions from the first, and at each the sweeps from the last.
  static INLINE Offset before_pass(int n, Offset pass) {
    return pass * (ceil_div(n - 1, BANDWIDTH) - (pass - 1)) * PER_PASS;
  }
  static INLINE Offset index(int n, unsigned sweep, int position) {
    return before_pass(n, sweep / PASS_SWEEPS) +
           ((position + 1) * PER_PASS - 1 - sweep % PASS_SWEEPS / SWEEPS);
  }
};
