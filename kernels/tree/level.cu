// All stages of a merge in one block, with the records in shared memory. It writes the merged
// spectrum and, unless `u` is null, the eigenvectors of the rank-one update.
#include "tree/combine.cuh"
#include "tree/deflate.cuh"
#include "tree/order.cuh"
#include "tree/secular.cuh"
#include "tree/vectors.cuh"
#include "tree/weights.cuh"

template <class Real, int CAPACITY>
struct LevelShared {
  union {
    BasisVector<Real> rotated[CAPACITY];
    UpdateRow<Real> rows[CAPACITY];
  };
  Real poles[CAPACITY], z[CAPACITY], ends[2 * CAPACITY];
  Real secular_poles[CAPACITY], secular_z[CAPACITY], values[CAPACITY], slot_ends[2 * CAPACITY];
  Real gathered[CAPACITY], offset[CAPACITY], weights[CAPACITY], norm[CAPACITY];
  Real rho, secular_rho, scale, warp_values[32];
  int source[CAPACITY], position[CAPACITY], survivor[CAPACITY];
  int origin[CAPACITY], iterations[CAPACITY], slot[CAPACITY], count;
  unsigned words[4 * CAPACITY / 32];

  INLINE Merge<Real> merge() {
    const Secular<Real> equation = {secular_poles, secular_z, &secular_rho, &count};
    return {{poles, z, &rho, ends, source},
            {equation, &scale, values, slot_ends, position, survivor, gathered},
            {origin, offset, iterations},
            weights,
            {slot, norm}};
  }
};

// The block has LANES threads for each of `size` <= CAPACITY entries, in whole warps.
template <class Real, int CAPACITY, int LANES>
__global__ void __launch_bounds__(CAPACITY * LANES)
    merge_in_block(int size, Spectrum<Real> all_halves, const Real* e, Spectrum<Real> out, Real* u) {
  auto& shared = *dynamic_shared<LevelShared<Real, CAPACITY>>();
  const Merge<Real> merge = shared.merge();
  const Secular<Real> equation = merge.deflation.equation;
  const Offset index = blockIdx.x;
  const Spectrum<Real> halves = all_halves.at(2 * index, size / 2);
  const int thread = threadIdx.x, item = thread / LANES;

  if (thread < size) order_pole(halves, e[index * size + size / 2 - 1], size, thread, merge.update);
  __syncthreads();
  // The slots of the columns are not known yet, so their place serves as scratch.
  const DeflationScratch<Real> scratch = {shared.rotated, shared.slot, shared.words, shared.warp_values};
  Deflator<Real>{merge.update, merge.deflation, scratch, size}.deflate();
  __syncthreads();
  find_root<LANES>(equation, size, item, merge.roots);
  __syncthreads();
  recompute_weight<LANES>(equation, merge.roots, size, item, merge.weights);
  __syncthreads();
  combine_slot<LANES>(halves, merge.deflation, merge.roots, merge.weights, size, item,
                      out.at(index, size), merge.columns);
  if (!u) return;

  if (thread < size) shared.rows[thread] = UpdateRow<Real>(merge, thread);
  __syncthreads();
  if (thread >= size * LANES) return;
  const UpdateColumn<Real> column(merge, thread % size);
  u += index * size * size + thread % size;
#pragma unroll 4
  for (int p = thread / size; p < size; p += LANES)
    u[shared.source[p] * size] = column.entry(shared.rows[p], p);
}
