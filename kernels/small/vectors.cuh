// Stores the eigenvectors of one matrix, which a block holds in its registers, with their rows in
// the caller's order and their first entries real and not negative.
#pragma once
#include "scaling/orient.cuh"
#include "scaling/powers.cuh"

// Stores them oriented, or as NaN. row_of(place) is the row of v for a place of the tree, or any
// number from n on for none.
template <class Tree, class T, class RowOf>
INLINE void store_vectors(const typename Tree::Held& held, int n, bool failed, RowOf row_of, T* v) {
  using Held = typename Tree::Held;
  constexpr int ROWS = Held::STRIPES * Held::RUN, COLUMNS = sizeof held.z[0] / sizeof(T);
  T first[COLUMNS] = {}, factors[COLUMNS];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    const bool is_first = row_of(Held::row(r)) == 0;
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) first[c] = is_first ? held.z[r][c] : first[c];
  }
#pragma unroll
  for (int c = 0; c < COLUMNS; ++c) {
    const Orientation<T> orientation(group_sum<Held::STRIPE / Held::RUN>(first[c]));
    factors[c] = failed ? not_a_number<T>() : orientation.factor;
    first[c] = failed ? not_a_number<T>() : T(orientation.first_entry);
  }
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    const int row = row_of(Held::row(r));
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      if (row < n && Tree::column(c) < n)
        v[row * n + Tree::column(c)] =
            IS_COMPLEX<T> && row == 0 ? first[c] : fma(factors[c], held.z[r][c], T(0));
  }
}
