// A block takes all stages of one merge before its matrix product (LAPACK: laed1), and stores the
// merged eigenvalues. For that product it stores either u, the eigenvectors of the rank-one update,
// or with LISTS what products.cu needs to skip the deflated pairs.
#include "tree/level.cuh"
#include "tree/survivors.cuh"

// A merge has `size` <= CAPACITY poles, and the block has LANES threads for each, rounded up to
// whole warps. For an SVD (IS_ARROW), u or the lists hold the right vectors of all merges, and then
// the left vectors.
template <class Real, int CAPACITY, int LANES, bool LISTS, bool IS_ARROW, int SHARED_BYTES>
__global__ void __launch_bounds__(CAPACITY* LANES)
    merge_in_block(int size, Spectrum<Real> halves, Torn<Real> torn, int leaf, MergeOptions options,
                   int orients, Spectrum<Real> out, Real* u, Survivors<Real> lists) {
  auto& level = *dynamic_shared<LevelShared<Real, CAPACITY, 1>>();
  static_assert(sizeof level <= SHARED_BYTES);
  const Offset index = blockIdx.x;
  const int thread = threadIdx.x;
  level.template merge<LANES>(WarpSet::whole_block(), 0, size, halves.at(2 * index, size / 2),
                              torn_term<IS_ARROW>(torn, index, size, leaf, options.deflation),
                              options, out.at(index, size));
  if (!LISTS && !u) return;
  // The root knows each vector's first entry already, which spares `finish` a pass to orient it.
  const Real* first_row = orients ? out.at(index, size).ends : nullptr;
#pragma unroll 1
  for (int side = 0; side <= IS_ARROW; ++side) {
    if (side > 0) level.turn_left(WarpSet::whole_block(), 0, size);
    const Offset place = index + side * gridDim.x;
    if constexpr (LISTS) {
      int* scratch = reinterpret_cast<int*>(level.rows);
      SurvivorList<Real>{level.record(0, size),
                         lists.at(place, size),
                         first_row,
                         scratch,
                         scratch + size,
                         reinterpret_cast<int*>(level.warp_values),
                         size}
          .list();
    } else if (thread < size * LANES) {
      UpdateColumn<Real> column(level.record(0, size), thread % size);
      if (first_row && first_row[thread % size] < 0) column.negate();
      Real* to = u + place * size * size + thread % size;
#pragma unroll 4
      for (int i = thread / size; i < size; i += LANES) to[i * size] = column.entry(level.rows[i]);
    }
  }
}
