// The band, and how the reflectors of the chase are kept.
#pragma once
#include "common/scalars.cuh"

constexpr int BANDWIDTH = MAX_BANDWIDTH, BLOCK_SWEEPS = 8;
constexpr int BLOCKS_PER_PASS = BANDWIDTH / BLOCK_SWEEPS;   // at each position
constexpr int BLOCK_STRIDE = BANDWIDTH + BLOCK_SWEEPS + 4;  // padded against bank conflicts
constexpr int BLOCK_ENTRIES = BLOCK_SWEEPS * (BLOCK_STRIDE + BLOCK_SWEEPS);

// The chase's reflectors of SWEEPS consecutive sweeps at one position, as I - V T V^H. Reflector k
// is row k of `v`, from entry k on. The chase leaves only tau, on the diagonal of `t`.
template <class T>
struct alignas(16) SweepBlock {
  static constexpr int SWEEPS = BLOCK_SWEEPS, ROWS = BANDWIDTH + SWEEPS;
  static constexpr int PER_PASS = BLOCKS_PER_PASS;

  T v[SWEEPS][BLOCK_STRIDE];
  T t[SWEEPS][SWEEPS];

  // Blocks are stored by passes of BANDWIDTH sweeps. In a pass they come as they are applied: the
  // positions from the first, and at each the sweeps from the last.
  static INLINE Offset before_pass(int n, Offset pass) {
    return (pass * ceil_div(n - 1, BANDWIDTH) - pass * (pass - 1) / 2) * PER_PASS;
  }
  static INLINE Offset index(int n, int sweep, int position) {
    return before_pass(n, sweep / BANDWIDTH) + (position + 1) * PER_PASS - 1 -
           sweep % BANDWIDTH / SWEEPS;
  }
};
static_assert(sizeof(SweepBlock<float>) == BLOCK_ENTRIES * sizeof(float));
