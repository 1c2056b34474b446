// A thread finds the position of one pole.
#include "tree/order.cuh"

template <class Real>
__global__ void order_poles(int merges, int size, Spectrum<Real> halves, const Real* e,
                            RankOne<Real> out) {
  const Item<1> item(merges, size);
  if (item.index >= size) return;
  order_pole(halves.at(2 * item.merge, size / 2), e[item.merge * size + size / 2 - 1], size,
             item.index, out.at(item.merge, size));
}
