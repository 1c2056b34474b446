// How the reflectors of the bulge chase (chase.cu) are stored until they are applied (sweeps.cu).
#pragma once
#include "common/scalars.cuh"

using namespace shapes::Band;

// The chase's reflectors of SWEEPS consecutive sweeps at one position. The chase leaves v and then
// tau in each row, and `factor_sweeps` turns that into an I - V T V^H of the same size.
template <class T>
struct alignas(16) SweepBlock {
  static constexpr int SWEEPS = sizeof(RealOf<T>) == 4 ? SINGLE_SWEEPS : DOUBLE_SWEEPS;
  static constexpr int PER_PASS = PASS_SWEEPS / SWEEPS;

  T rows[SWEEPS][sizeof(RealOf<T>) == 4 ? SINGLE_ENTRIES : DOUBLE_ENTRIES];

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
