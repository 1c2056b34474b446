// A block does one whole merge. It writes the merged spectrum and, for the eigenvectors, either
// those of the rank-one update or the lists of what has survived.
#include "tree/level.cuh"
#include "tree/survivors.cuh"

// The block has LANES threads for each of `size` <= CAPACITY entries, in whole warps.
template <class Real, int CAPACITY, int LANES, bool LISTS, int SHARED_BYTES>
__global__ void __launch_bounds__(CAPACITY* LANES)
    merge_in_block(int size, Spectrum<Real> halves, Torn<Real> torn, int leaf, MergeOptions options,
                   int is_root, Spectrum<Real> out, Real* u, Survivors<Real> lists) {
  auto& level = *dynamic_shared<LevelShared<Real, CAPACITY, 1>>();
  static_assert(sizeof level <= SHARED_BYTES);
  const Offset index = blockIdx.x;
  const int thread = threadIdx.x;
  level.template merge<LANES>(WarpSet::whole_block(), 0, size, halves.at(2 * index, size / 2),
                              TornTerm<Real>(torn.e, torn.tilt, index, size, leaf), options,
                              out.at(index, size));
  // The root knows each vector's first entry already, which spares `finish` a pass to orient it.
  const Real* first_row = is_root ? out.at(index, size).ends : nullptr;
  if constexpr (LISTS) {
    int* scratch = reinterpret_cast<int*>(level.rows);
    SurvivorList<Real>{level.record(0, size),
                       lists.at(index, size),
                       first_row,
                       scratch,
                       scratch + size,
                       reinterpret_cast<int*>(level.warp_values),
                       size}
        .list();
  } else if (u && thread < size * LANES) {
    UpdateColumn<Real> column(level.record(0, size), thread % size);
    if (first_row && first_row[thread % size] < 0) column.negate();
    u += index * size * size + thread % size;
#pragma unroll 4
    for (int i = thread / size; i < size; i += LANES) u[i * size] = column.entry(level.rows[i]);
  }
}
