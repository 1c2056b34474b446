// The order in which the rows of a scaled Hermitian matrix are reduced: by falling size, where a
// row's size follows from its diagonal entry and its largest entry. The NumPy twin,
// stedc/scaling/sort.py, gives the rule and its reasons.
//
// A matrix whose rows are all large keeps its order. Most matrices are of that kind, and a few
// entries of each row are enough to show it.
#pragma once
#include "common/collectives.cuh"
#include "scaling/powers.cuh"

// Rows are sorted by falling keys. A key is the bits of a size, under a sign bit for a large row.
template <class T>
constexpr Magnitude<T> LARGE_ROW = ~(~Magnitude<T>(0) >> 1);
template <class T>
constexpr Magnitude<T> KEEPS_ORDER = ~Magnitude<T>(0);  // a key that leaves the matrix as it is

// What shows the scale of one row of a matrix whose entries are just below 2^TOP.
template <class T, int TOP = Traits<T>::REDUCTION_EXPONENT>
struct RowSize {
  using Real = RealOf<T>;
  Magnitude<T> diagonal, largest = diagonal;
  bool has_zero = false;

  INLINE void add(T entry) {
    largest = max(largest, magnitude(entry));
    has_zero |= magnitude(entry) == 0;
  }

  INLINE void add(RowSize part) { largest = max(largest, part.largest), has_zero |= part.has_zero; }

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

  // The same for row i of the matrix entry(row, column). A zero in its corner keeps the order too.
  template <class Entry>
  INLINE Magnitude<T> key(int i, int n, Entry entry) const {
    return i == 0 && magnitude(entry(n - 1, 0)) == 0 ? KEEPS_ORDER<T> : key();
  }
};

// By one thread, which goes down column i, since that holds the same sizes as row i.
template <class T, int TOP = Traits<T>::REDUCTION_EXPONENT, class Entry>
INLINE Magnitude<T> key_of_row(int i, int n, Entry entry) {
  constexpr int IN_FLIGHT = 8;
  RowSize<T, TOP> size = {magnitude(entry(i, i))};
  for (int first = 0; first < n && !size.is_large(); first += IN_FLIGHT)
#pragma unroll
    for (int j = 0; j < IN_FLIGHT; ++j) size.add(entry(min(first + j, n - 1), i));
  return size.key(i, n, entry);
}

// The place of row i in a stable sort by the n keys, none of which is KEEPS_ORDER.
template <class T>
INLINE int place_by_key(int i, int n, const Magnitude<T>* keys) {
  const Magnitude<T> own = keys[i];
  int place = 0;
#pragma unroll 8
  for (int j = 0; j < n; ++j) place += keys[j] + (j < i) > own;
  return place;
}

// The same for any keys, which may not ask for a sort.
template <class T>
INLINE int sorted_place(int i, int n, const Magnitude<T>* keys) {
  bool stays = false, all_large = true;
  for (int j = 0; j < n; ++j) {
    stays |= keys[j] == KEEPS_ORDER<T>;
    all_large &= keys[j] >= LARGE_ROW<T>;
  }
  return stays || all_large ? i : place_by_key<T>(i, n, keys);
}

// By a whole block: whether the n keys ask for a sort.
template <class T>
INLINE bool needs_sorting(int n, const Magnitude<T>* keys) {
  bool is_small = false, stays = false;
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    is_small |= keys[i] < LARGE_ROW<T>, stays |= keys[i] == KEEPS_ORDER<T>;
  return __syncthreads_or(is_small) && !__syncthreads_or(stays);
}

// A block of at least n threads sets rows[place] to the row of the matrix entry(row, column) that
// takes that place. It returns whether it has sorted, and ends without a barrier.
template <class T, class Entry>
INLINE bool order_rows(int n, Entry entry, Magnitude<T>* keys, int* rows) {
  const int i = threadIdx.x;
  if (i < n) keys[i] = key_of_row<T>(i, n, entry);
  const bool sorts = needs_sorting<T>(n, keys);
  if (i < n) rows[sorts ? place_by_key<T>(i, n, keys) : i] = i;
  return sorts;
}
