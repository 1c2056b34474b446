// A thread finds the position of one pole.
#include "tree/order.cuh"

template <class Real>
__global__ void order_poles(int merges, int size, Spectrum<Real> halves, Torn<Real> torn, int leaf,
                            RankOne<Real> out) {
  const Item<1> item(merges, size);
  if (item.index >= size) return;
  const TornTerm<Real> term(torn.e, torn.tilt, item.merge, size, leaf);
  order_pole(halves.at(2 * item.merge, size / 2), term, size, item.index, out.at(item.merge, size));
}
