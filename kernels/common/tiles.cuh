// A triangle cut into square tiles.
#pragma once
#include "common/scalars.cuh"

using shapes::Passes::TILE;

struct TilePair {
  int low, high;
};

// The index-th of (0, 0), (0, 1), (1, 1), (0, 2), ...
INLINE TilePair tile_pair(int index) {
  int high = (sqrt(8.0f * index + 1) - 1) / 2;
  high -= high * (high + 1) / 2 > index;
  high += (high + 1) * (high + 2) / 2 <= index;
  return {index - high * (high + 1) / 2, high};
}
