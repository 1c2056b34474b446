// Sorts the rows and columns of a scaled matrix by size, in place. See stedc/scaling/sort.py.
//
// Most matrices need no sorting, and a few entries of each row show that. The others are gathered
// from their lower triangle into their upper one, and then mirrored, which needs no second copy.
#pragma once
#include "common/collectives.cuh"
#include "scaling/powers.cuh"

// Rows are sorted by falling keys. A key is the bits of a size, under a sign bit for a large row.
template <class T>
constexpr Magnitude<T> LARGE_ROW = ~(~Magnitude<T>(0) >> 1);
template <class T>
constexpr Magnitude<T> KEEPS_ORDER = ~Magnitude<T>(0);  // a key that leaves the matrix as it is

// What shows the scale of one row of a matrix whose entries are just below 2^TOP.
template <class T, int TOP>
struct RowSize {
  using Real = RealOf<T>;
  Magnitude<T> diagonal, largest = diagonal;
  bool has_zero = false;

  INLINE void add(T entry) {
    largest = max(largest, magnitude(entry));
    has_zero |= magnitude(entry) == 0;
  }

  // Once that is true, no further entry changes the key.
  INLINE bool is_large() const {
    return largest >= magnitude(power_of_two<Real>(TOP - LARGE_BITS)) ||
           diagonal >= magnitude(power_of_two<Real>(TOP - 2 * LARGE_BITS));
  }

  INLINE Magnitude<T> key() const {
    if (is_large()) return LARGE_ROW<T> | diagonal;
    if (has_zero) return KEEPS_ORDER<T>;
    const Real entry = bit_cast<Real>(largest);
    return max(diagonal, magnitude(entry * power_of_two<Real>(-TOP) * entry));
  }
};

// The place of row i in a stable sort by the n keys.
template <class T>
INLINE int sorted_place(int i, int n, const Magnitude<T>* keys) {
  const Magnitude<T> own = keys[i];
  int place = 0;
  bool stays = false, all_large = true;
  for (int j = 0; j < n; ++j) {
    place += j < i ? keys[j] >= own : keys[j] > own;
    stays |= keys[j] == KEEPS_ORDER<T>;
    all_large &= keys[j] >= LARGE_ROW<T>;
  }
  return stays || all_large ? i : place;
}

// By a whole block.
INLINE bool moves_any(const int* rows, int n) {
  bool moves = false;
  for (int i = threadIdx.x; i < n; i += blockDim.x) moves |= rows[i] != i;
  return __syncthreads_or(moves);
}

// `parts` blocks share a matrix. Each step needs all that they wrote in the step before.
template <class T>
struct RowSorter {
  T* a;
  Offset stride;
  int n;
  Magnitude<T>* keys;
  int* rows;
  RealOf<T>* diagonal;  // in sorted order
  int part = 0, parts = 1;

  INLINE T& at(int row, int column) const { return a[row * stride + column]; }

  // A thread goes down one column, which holds the same sizes as its row.
  INLINE void measure() const {
    constexpr int IN_FLIGHT = 8;
    for (int i = part * blockDim.x + threadIdx.x; i < n; i += parts * blockDim.x) {
      RowSize<T, Traits<T>::REDUCTION_EXPONENT> size = {magnitude(at(i, i))};
      for (int first = 0; first < n && !size.is_large(); first += IN_FLIGHT)
#pragma unroll
        for (int j = 0; j < IN_FLIGHT; ++j) size.add(at(min(first + j, n - 1), i));
      keys[i] = i == 0 && magnitude(at(0, n - 1)) == 0 ? KEEPS_ORDER<T> : size.key();
    }
  }

  // Returns whether any row is small.
  INLINE bool rank() const {
    bool is_small = false;
    for (int i = threadIdx.x; i < n; i += blockDim.x) is_small |= keys[i] < LARGE_ROW<T>;
    const bool any_small = __syncthreads_or(is_small);
    for (int i = part * blockDim.x + threadIdx.x; i < n; i += parts * blockDim.x) {
      const int place = any_small ? sorted_place<T>(i, n, keys) : i;
      rows[place] = i;
      if (any_small) diagonal[place] = real(at(i, i));
    }
    return any_small;
  }

  // A warp takes a row, and stores entry(row, column) from column begin(row) up to end(row).
  template <class Begin, class End, class Entry>
  INLINE void fill_rows(Begin begin, End end, Entry entry) const {
    constexpr int IN_FLIGHT = 4;
    const int warps = blockDim.x / 32;
    for (int i = part * warps + warp_index(); i < n; i += parts * warps)
      for (int first = begin(i) + lane_index(); first < end(i); first += 32 * IN_FLIGHT) {
        T found[IN_FLIGHT];
#pragma unroll
        for (int m = 0; m < IN_FLIGHT; ++m) found[m] = entry(i, min(first + 32 * m, end(i) - 1));
#pragma unroll
        for (int m = 0; m < IN_FLIGHT; ++m)
          if (first + 32 * m < end(i)) at(i, first + 32 * m) = found[m];
      }
  }

  INLINE void gather() const {
    fill_rows([](int i) { return i + 1; }, [&](int) { return n; },
              [&](int i, int j) {
                const T entry = at(max(rows[i], rows[j]), min(rows[i], rows[j]));
                return rows[i] > rows[j] ? entry : conj(entry);
              });
  }

  INLINE void mirror() const {
    fill_rows([](int) { return 0; }, [](int i) { return i + 1; },
              [&](int i, int j) { return i == j ? T(diagonal[i]) : conj(at(j, i)); });
  }

  INLINE void take_step(int step) const {
    if (step == 0) measure();
    if (step == 1) rank();
    if (step == 2 && moves_any(rows, n)) gather();
    if (step == 3 && moves_any(rows, n)) mirror();
  }

  // For a block that has the matrix to itself. It ends without a barrier.
  INLINE void take_all_steps() const {
    measure();
    __syncthreads();
    if (!rank()) return;
    __syncthreads();
    if (!moves_any(rows, n)) return;
    gather();
    __syncthreads();
    mirror();
  }
};
