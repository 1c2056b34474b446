// Some whole warps of a block deflate one merge: they take out the eigenpairs that a negligible z
// or two close poles already give (LAPACK: laed2). stedc/tree/deflate.py is the twin.
//
// A *chain* is a sequence of close poles, whose z are gathered into one by Givens rotations. Only
// the rotations of a chain depend on each other. All threads look for poles at which a chain may
// start, and one thread then walks those chains alone.
#pragma once
#include "common/collectives.cuh"
#include "scaling/powers.cuh"
#include "tree/records.cuh"
#include "tree/search.cuh"

// A set of positions.
struct BitSet {
  unsigned* words;
  int size;

  INLINE bool has(int p) const { return words[p / 32] >> p % 32 & 1; }

  // By whole warps, with consecutive positions.
  INLINE void assign(int p, bool member) {
    const unsigned votes = __ballot_sync(ALL_LANES, member);
    if (p % 32 == 0) words[p / 32] = votes;
  }

  // The first member from p on, or `size`.
  INLINE int next(int p) const {
    for (; p < size; p = p / 32 * 32 + 32)
      if (const unsigned rest = words[p / 32] >> p % 32) return p + __ffs(rest) - 1;
    return size;
  }
};

// A basis vector: its pole, its z, and its first and last entries.
template <class Real>
struct alignas(16) BasisVector {
  Real pole, z, first, last;
};

using namespace shapes::Merges;
static_assert(sizeof(BasisVector<float>) == BASIS_ENTRIES * sizeof(float));

INLINE constexpr int set_words(int size) { return SET_WORDS * ceil_div(size, 32); }

// Scratch for one merge. `warp_values` are in shared memory.
template <class Real>
struct DeflationScratch {
  BasisVector<Real>* rotated;  // by position; a chain's survivor sits at its first
  int* spare;                  // [size]
  unsigned* words;             // [set_words(size)]
  Real* warp_values;           // [32]
};

// IS_ARROW says that the merge is an SVD's, with its head at position 0.
template <class Real, bool IS_ARROW>
struct Deflator {
  const WarpSet warps;
  const RankOne<Real> update;
  const Deflation<Real> out;
  const DeflationScratch<Real> scratch;
  const int size, words = ceil_div(size, 32);
  BitSet coupled = {scratch.words, size}, starts_chain = {scratch.words + words, size};
  BitSet survives = {scratch.words + 2 * words, size};
  unsigned* const survivors_before = scratch.words + 3 * words;  // each word
  Real relative, smallest_z, smallest_gap;
  Real shrink;  // takes the merge to a norm near 1

  INLINE BasisVector<Real> given(int p) const {
    return {update.poles[p], update.z[p], update.ends[p], update.ends[size + p]};
  }

  INLINE bool is_coupled(int p) const {
    const Real z = fabs(update.z[p]),
               pole_over_rho = fabs(update.poles[p]) * reciprocal(*update.rho);
    const Real at_least_one = max(pole_over_rho, Real(1));
    return z * z > relative * relative * pole_over_rho &&
           (IS_ARROW ? z * z > smallest_z * smallest_z * at_least_one
                     : z > smallest_z * at_least_one);
  }

  // A pole that has split off does not count.
  INLINE Real norm() const {
    Real largest = *update.rho;
    for (int p = warps.thread; p < size; p += warps.threads)
      if (is_coupled(p)) largest = max(largest, fabs(update.poles[p]));
    return warps.maximum(largest, scratch.warp_values);
  }

  // Any other pole that is not positive joins the head's chain.
  INLINE bool is_head(BasisVector<Real> b) const { return IS_ARROW && b.pole <= 0; }

  // Whether the entry that a rotation of the two would drop is negligible.
  INLINE bool close(BasisVector<Real> a, BasisVector<Real> b) const {
    const Real low = a.pole * shrink, high = b.pole * shrink;
    if (is_head(a)) return high <= smallest_gap;
    const Real negligible = max(relative * min(fabs(low), fabs(high)), smallest_gap);
    return fabs((high - low) * a.z * b.z) <= negligible * fma(a.z, a.z, b.z * b.z);
  }

  INLINE void mark_coupled() {
    for (int p = warps.thread; p < 32 * words; p += warps.threads) {
      const bool counts = p < size && is_coupled(p);
      coupled.assign(p, counts);
      survives.assign(p, counts);
      if (p >= size) continue;
      const BasisVector<Real> b = given(p);
      scratch.rotated[p] =
          counts && b.z < 0 ? BasisVector<Real>{b.pole, -b.z, -b.first, -b.last} : b;
      out.gathered[p] = 0;
    }
    __syncthreads();
    for (int p = warps.thread; p < 32 * words; p += warps.threads) {
      const int next = coupled.has(p) ? coupled.next(p + 1) : size;
      starts_chain.assign(p, next < size && close(given(p), given(next)));
    }
    __syncthreads();
  }

  // Returns the first position that is not part of the chain.
  INLINE int rotate_chain(int head) {
    BasisVector<Real> chain = scratch.rotated[head];
    int p = coupled.next(head + 1);
    for (; p < size; p = coupled.next(p + 1)) {
      const BasisVector<Real> own = given(p);
      if (!close(chain, own)) break;
      const Real squares = fma(chain.z, chain.z, own.z * own.z), inverse = inverse_sqrt(squares);
      const Real c = own.z * inverse, s = chain.z * inverse;
      // Each pole moves by the smaller share of the gap, so that a small one keeps its digits.
      const Real move = is_head(chain) ? 0 : min(c * c, s * s) * (own.pole - chain.pole);
      const Real low = chain.pole + move, high = own.pole - move;
      const bool rises = !is_head(chain) && c * c > s * s;
      out.gathered[p] = chain.z;
      survives.words[p / 32] &= ~(1u << p % 32);
      scratch.rotated[p] = {rises ? low : high, 0, c * chain.first - s * own.first,
                            c * chain.last - s * own.last};
      chain = {rises ? high : low, square_root(squares), s * chain.first + c * own.first,
               s * chain.last + c * own.last};
    }
    scratch.rotated[head] = chain;
    return p;
  }

  // Returns the number of survivors.
  INLINE int assign_slots() {
    if (warps.thread == 0) {
      for (int p = starts_chain.next(0); p < size;) p = starts_chain.next(rotate_chain(p));
      for (int word = 0, sum = 0; word < words; sum += __popc(survives.words[word++]))
        survivors_before[word] = sum;
    }
    __syncthreads();
    const int count = survivors_before[words - 1] + __popc(survives.words[words - 1]);
    for (int p = warps.thread; p < size; p += warps.threads) {
      const int up_to = survivors_before[p / 32] + __popc(survives.words[p / 32] << (31 - p % 32));
      out.position[survives.has(p) ? up_to - 1 : count + p - up_to] = p;
      out.survivor[p] = coupled.has(p) ? up_to - 1 : -1;
    }
    __syncthreads();
    return count;
  }

  // A rotation moves both of its poles, so the deflated values may need a merge sort.
  INLINE void sort_deflated(int count) {
    const auto key = [&](int slot) { return scratch.rotated[out.position[slot]].pole; };
    for (int run = 1;; run *= 2) {
      bool descends = false;
      for (int slot = count + warps.thread; slot < size; slot += warps.threads) {
        descends |= slot > count && key(slot) < key(slot - 1);
        scratch.spare[slot] = 0;  // with NaN among the keys, the places below leave gaps
      }
      if (!__syncthreads_or(descends) || run >= size) return;
      for (int slot = count + warps.thread; slot < size; slot += warps.threads) {
        const int begin = count + ((slot - count) & -2 * run);
        const int place =
            interleaved(slot, key, begin, min(begin + run, size), min(begin + 2 * run, size));
        scratch.spare[place] = out.position[slot];
      }
      __syncthreads();
      for (int slot = count + warps.thread; slot < size; slot += warps.threads)
        out.position[slot] = scratch.spare[slot];
      __syncthreads();
    }
  }

  INLINE void deflate(DeflationLimits limits) {
    relative = limits.relative, smallest_z = limits.smallest_z, smallest_gap = limits.smallest_gap;
    const int exponent = exponent_of<Real>(magnitude(norm()));
    shrink = power_of_two<Real>(-exponent);
    mark_coupled();
    const int count = assign_slots();
    sort_deflated(count);

    for (int slot = warps.thread; slot < size; slot += warps.threads) {
      const BasisVector<Real> b = scratch.rotated[out.position[slot]];
      out.equation.poles[slot] = slot < count ? b.pole * shrink : 0;
      out.equation.z[slot] = slot < count ? b.z : 0;
      out.values[slot] = b.pole;
      out.ends[slot] = b.first;
      out.ends[size + slot] = b.last;
    }
    if (warps.thread == 0) {
      *out.equation.rho = *update.rho * shrink;
      *out.equation.count = count;
      *out.scale = power_of_two<Real>(exponent);
    }
  }
};
