// Two passes over one triangle of each matrix: a search for its largest entry, and a copy that
// completes the matrix.
#pragma once
#include "common/collectives.cuh"
#include "common/tiles.cuh"
#include "common/views.cuh"
#include "scaling/powers.cuh"

using namespace shapes::Passes;

// `parts` blocks share a matrix's rows, a warp to a row. Each leaves the largest of `least` and of
// its key(entry, matrix, row, column).
template <class T, class Value, class Key>
INLINE void search_triangle(Triangle<T> a, int n, int parts, Value least, Value* largest, Key key) {
  constexpr int IN_FLIGHT = 4;
  const int matrix = blockIdx.x / parts;
  Value found = least;
  for (int row = blockIdx.x % parts * WARPS + warp_index(); row < n; row += parts * WARPS) {
    const int begin = a.lower ? 0 : row, end = a.lower ? row + 1 : n;
    // Past the end a lane repeats the last entry, so that no branch keeps its loads apart.
    for (int first = begin + lane_index(); first < end; first += 32 * IN_FLIGHT) {
      const auto column = [&](int i) { return min(first + 32 * i, end - 1); };
      T entries[IN_FLIGHT];
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; ++i) entries[i] = a(matrix, row, column(i));
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; ++i)
        found = max(found, key(entries[i], matrix, row, column(i)));
    }
  }
  found = WarpSet::whole_block().maximum(found, static_shared<Value[WARPS]>());
  if (threadIdx.x == 0) largest[blockIdx.x] = found;
}

// What a matrix's blocks found together.
template <class Value>
INLINE Value largest_of_parts(const Value* largest, Offset matrix, int parts) {
  Value found = largest[matrix * parts];
  for (int part = lane_index(); part < parts; part += 32)
    found = max(found, largest[matrix * parts + part]);
  return group_max<32>(found);
}

// A block takes one tile of the triangle, and writes it and its mirror image, in place if need be.
template <class T>
struct MirroredTile {
  using Tile = T[TILE][TILE + 1];

  Tile& tile;
  const Triangle<T> a;
  const int n;
  Offset matrix;
  int top, left;

  INLINE MirroredTile(Triangle<T> a, int n, Tile& tile = static_shared<Tile>())
      : tile(tile), a(a), n(n) {
    const int side = ceil_div(n, TILE), tiles = side * (side + 1) / 2;
    const TilePair pair = tile_pair(blockIdx.x % tiles);
    matrix = blockIdx.x / tiles;
    top = TILE * (a.lower ? pair.high : pair.low), left = TILE * (a.lower ? pair.low : pair.high);
  }
  INLINE bool leads() const { return top == 0 && left == 0 && threadIdx.x == 0; }
  INLINE bool is_read(int row, int column) const {
    return row < n && column < n && a.holds(row, column);
  }

  template <class Entry>
  INLINE void load(Entry entry) {
#pragma unroll
    for (int step = 0; step < TILE; step += WARPS) {
      const int i = step + warp_index(), j = lane_index();
      tile[i][j] = is_read(top + i, left + j) ? entry(top + i, left + j) : T(0);
    }
  }
  INLINE void load() {
    load([&](int i, int j) { return a(matrix, i, j); });
  }

  // Each entry is stored as edit(entry, row, column), at the places that are wanted(row, column).
  template <class Edit, class Wanted>
  INLINE void store(T* out, Edit edit, Wanted wanted) {
    __syncthreads();
#pragma unroll
    for (int step = 0; step < TILE; step += WARPS) {
      const int i = step + warp_index(), j = lane_index();
      if (is_read(top + i, left + j) && wanted(top + i, left + j))
        out[(matrix * n + top + i) * n + left + j] = edit(tile[i][j], top + i, left + j);
      if (is_read(top + j, left + i) && top + j != left + i && wanted(left + i, top + j))
        out[(matrix * n + left + i) * n + top + j] =
            conj_no_ftz(edit(tile[j][i], top + j, left + i));
    }
  }
  template <class Edit>
  INLINE void store(T* out, Edit edit) {
    store(out, edit, [](int, int) { return true; });
  }
};
