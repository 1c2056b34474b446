// What slabs.cu and factors.cu share. Both take the reflectors in blocks of as many as a tile of a
// product has rows.
//
// Row k of `reflectors` is v^H, and zero before column k. Its entries are at most 1, and those of a
// block's T at most 4. So in float32, one fixed power of two takes both into the range of float16.
#pragma once
#include "common/tile_product.cuh"

// The reflectors of one block, from the column where the first one starts.
template <class T>
INLINE Rows<T> block_at(Rows<T> reflectors, int block) {
  constexpr int BLOCK = PRODUCT_THREADS / PARTS<T>;
  Rows<T> v = reflectors.from(block * BLOCK, block * BLOCK);
  v.rows = min(v.rows, BLOCK);
  return v;
}

template <class T>
INLINE T without_unit_scale(T x) {
  return 1 / Fragments<RealOf<T>>::UNIT_SCALE * x;
}
