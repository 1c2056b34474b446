// Binary search in sorted runs, and the interleaving of two runs that it gives (LAPACK: lamrg).
#pragma once
#include "common/scalars.cuh"

// How many of the ascending key(begin), ..., key(end - 1) are < value (strict) or <= value.
template <class Real, class Key>
INLINE int bisearch(Real value, Key key, int begin, int end, bool strict) {
  int low = begin;
  while (low < end) {
    const int middle = (low + end) / 2;
    const Real probe = key(middle);
    if (strict ? probe < value : probe <= value)
      low = middle + 1;
    else
      end = middle;
  }
  return low - begin;
}

// Where entry i lands in the union of the runs [begin, middle) and [middle, end). Ties go to the
// first run, so the places are a permutation.
template <class Key>
INLINE int interleaved(int i, Key key, int begin, int middle, int end) {
  const bool first = i < middle;
  return (first ? i : begin + i - middle) +
         bisearch(key(i), key, first ? middle : begin, first ? end : middle, first);
}
