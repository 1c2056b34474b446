// A TileProduct with its shared memory, and in single precision with its operands' scales.
#pragma once
#include "common/scales.cuh"
#include "common/tile_product.cuh"

template <class T, int UNITS>
struct ScaledProduct : TileProduct<T, UNITS> {
  static constexpr bool IS_SPLIT = sizeof(RealOf<T>) == 4;

  struct Shared {
    typename TileProduct<T, UNITS>::CopyBuffers left, right;
    typename TileProduct<T, UNITS>::Staging staging;
    float of_rows[PRODUCT_THREADS], of_columns[PRODUCT_THREADS];
  };
  static_assert(sizeof(Shared) == SCALED_BYTES);

  static INLINE void load_scales(float* shared, const float* scales, int first, int count) {
    if (IS_SPLIT) shared[threadIdx.x] = scales[min(first + int(threadIdx.x), count - 1)];
  }
  // With the smaller inverse first, nothing overflows unless the result does.
  static INLINE T unscaled(T sum, float row_scale, float column_scale) {
    if constexpr (IS_SPLIT) {
      const float x = inverse_scale(row_scale), y = inverse_scale(column_scale);
      sum = each_part(sum, [&](float part) {
        return multiply_no_ftz(multiply_no_ftz(part, min(x, y)), max(x, y));
      });
    }
    return sum;
  }
};
