// The z for which the computed roots are exact (Gu and Eisenstat; LAPACK: laed3):
// rho z[j]^2 = prod(root[i] - poles[j]) / prod(poles[i] - poles[j], i != j), ratio by ratio.
#pragma once
#include "common/collectives.cuh"
#include "tree/records.cuh"

// All lanes of a warp must call this. A slot of `size` or more stands for none.
template <int LANES, class Real>
INLINE void recompute_weight(Secular<Real> equation, Roots<Real> roots, int size, int slot,
                             Real* out) {
  const int count = slot < *equation.count ? *equation.count : 0;
  const Real pole = equation.poles[count ? slot : 0], rho = *equation.rho;
  Real product = 1;
#pragma unroll 4
  for (int i = threadIdx.x % LANES; i < count; i += LANES) {
    const Real to_pole = i == slot ? rho : equation.poles[i] - pole;
    product *= -root_at(equation, roots, i).distance_to(pole) * reciprocal(to_pole);
  }
  product = group_reduce<LANES>(product, [](Real a, Real b) { return a * b; });
  if (slot < size && threadIdx.x % LANES == 0) out[slot] = count ? square_root(product) : 0;
}
