// One block takes one or several merges through order, deflate, secular, weights and combine. All
// that passes between those stages stays in shared memory.
#pragma once
#include "tree/combine.cuh"
#include "tree/deflate.cuh"
#include "tree/order.cuh"
#include "tree/secular.cuh"
#include "tree/sides.cuh"
#include "tree/vectors.cuh"
#include "tree/weights.cuh"

// For up to MERGES merges, of CAPACITY entries together.
template <class Real, int CAPACITY, int MERGES>
struct LevelShared {
  union {
    BasisVector<Real> rotated[CAPACITY];
    UpdateRow<Real> rows[CAPACITY];  // in the halves' own order
  };
  Real poles[CAPACITY], z[CAPACITY], ends[2 * CAPACITY];
  Real secular_poles[CAPACITY], secular_z[CAPACITY], values[CAPACITY], slot_ends[2 * CAPACITY];
  Real gathered[CAPACITY], offset[CAPACITY], weights[CAPACITY], norm[CAPACITY];
  Real rho[MERGES], secular_rho[MERGES], scale[MERGES], warp_values[32];
  int source[CAPACITY], position[CAPACITY], survivor[CAPACITY];
  int origin[CAPACITY], iterations[CAPACITY], slot[CAPACITY], count[MERGES];
  unsigned words[MERGES][set_words(CAPACITY)];

  INLINE Merge<Real> record(int index, int size) {
    const Merge<Real> all = {{poles, z, rho, ends, source},
                             {{secular_poles, secular_z, secular_rho, count},
                              scale,
                              values,
                              slot_ends,
                              position,
                              survivor,
                              gathered},
                             {origin, offset, iterations},
                             weights,
                             {slot, norm}};
    return all.at(index, size);
  }

  // The warps have LANES threads for each entry. The result may overwrite the halves' w and ends.
  template <int LANES, class Term>
  INLINE void merge(WarpSet warps, int index, int size, Spectrum<Real> halves, Term term,
                    MergeOptions options, Spectrum<Real> out) {
    const Merge<Real> m = record(index, size);
    const int item = warps.thread / LANES;
    if (warps.thread < size) order_pole(halves, term, size, warps.thread, m.update);
    __syncthreads();
    // The slots of the columns are not known yet, so their place serves as scratch.
    const DeflationScratch<Real> scratch = {rotated + index * size, m.columns.slot, words[index],
                                            warp_values};
    Deflator<Real, Term::IS_ARROW>{warps, m.update, m.deflation, scratch, size}.deflate(
        options.deflation);
    __syncthreads();
    find_root<LANES>(m.deflation.equation, size, item, m.roots, options.max_iterations);
    __syncthreads();
    recompute_weight<LANES>(m.deflation.equation, m.roots, size, item, m.weights);
    __syncthreads();
    combine_slot<LANES>(halves, m.deflation, m.roots, m.weights, size, item, out, m.columns);
    fill_rows(warps, index, size);
  }

  // Makes the record of a broken arrow that of its left vectors.
  INLINE void turn_left(WarpSet warps, int index, int size) {
    const Merge<Real> m = record(index, size);
    const LeftEntries<Real> own(m, min(warps.thread, size - 1));
    __syncthreads();
    if (warps.thread < size) own.store(m, warps.thread);
    __syncthreads();
    fill_rows(warps, index, size);
  }

  INLINE void fill_rows(WarpSet warps, int index, int size) {
    const Merge<Real> m = record(index, size);
    if (warps.thread < size)
      rows[index * size + m.update.source[warps.thread]] = UpdateRow<Real>(m, warps.thread);
    __syncthreads();
  }
};
