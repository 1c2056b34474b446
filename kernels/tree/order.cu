// A thread finds where one pole of a merge comes in ascending order, by a binary search in the
// other half, and stores the pole and its z there. stedc/tree/order.py is the twin.
#include "tree/order.cuh"

template <class Real, bool IS_ARROW>
__global__ void order_poles(int merges, int size, Spectrum<Real> halves, Torn<Real> torn, int leaf,
                            DeflationLimits limits, RankOne<Real> out) {
  const Item<1> item(merges, size);
  if (item.index >= size) return;
  const auto term = torn_term<IS_ARROW>(torn, item.merge, size, leaf, limits);
  order_pole(halves.at(2 * item.merge, size / 2), term, size, item.index, out.at(item.merge, size));
}
