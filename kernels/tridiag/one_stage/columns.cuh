// A group of LANES lanes holds COLUMNS whole columns of the eigenvectors Z in registers, ROWS rows
// to a lane.
#pragma once
#include "common/collectives.cuh"

template <class T, int LANES, int ROWS, int COLUMNS>
struct HeldColumns {
  // A lane's rows come in runs of one 16-byte load. The runs of all lanes make a stripe.
  static constexpr int RUN = Vector<T>::LENGTH, STRIPE = LANES * RUN, STRIPES = ROWS / RUN;
  static_assert(ROWS % RUN == 0);

  T z[ROWS][COLUMNS];

  static INLINE int row(int r) { return r / RUN * STRIPE + threadIdx.x % LANES * RUN + r % RUN; }

  // z -= tau v (v^H z). `stored` is v^H in shared memory, aligned, and zero above stripe FIRST.
  template <int FIRST>
  INLINE void reflect(const T* stored, T tau) {
    constexpr int CHAINS = COLUMNS >= 4 ? 1 : 4 / COLUMNS;  // independent sums hide latency
    Vector<T> h[STRIPES];
    T dots[COLUMNS][CHAINS] = {};
#pragma unroll
    for (int s = FIRST; s < STRIPES; ++s)
      h[s] = *reinterpret_cast<const Vector<T>*>(stored + row(s * RUN));
#pragma unroll
    for (int r = FIRST * RUN; r < ROWS; ++r)
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c)
        dots[c][r % CHAINS] = fma(h[r / RUN].entries[r % RUN], z[r][c], dots[c][r % CHAINS]);
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) dots[c][0] = tau * group_sum<LANES>(sum_of<CHAINS>(dots[c]));
#pragma unroll
    for (int r = FIRST * RUN; r < ROWS; ++r)
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c)
        z[r][c] = fma(-conj(h[r / RUN].entries[r % RUN]), dots[c][0], z[r][c]);
  }
};
