// The powers of two that take the rows or columns of a float32 operand into float16's range.
#pragma once
#include "common/operands.cuh"
#include "scaling/powers.cuh"

// Takes the number with those bits below 2^top, as far as a normal factor and its inverse can.
INLINE float scale_for(unsigned largest, int top) {
  return power_of_two<float>(max(-126, min(top - exponent_of<float>(largest), 126)));
}
// The same for a part of a row. One that holds only zeros leaves the choice to the other parts.
INLINE float scale_for_part(unsigned largest, int top) { return scale_for(max(largest, 1u), top); }
INLINE float inverse_scale(float scale) {
  return bit_cast<float>(2 * bit_cast<unsigned>(1.0f) - bit_cast<unsigned>(scale));
}

// The bits of the largest part in every `stride`-th entry of x's first column.
template <int IN_FLIGHT = 8, class T>
INLINE unsigned largest_down(Rows<T> x, int stride) {
  unsigned largest = 0;
  // Past the end a thread repeats its first entry.
  for (int first = 0; first < (x.columns > 0 ? x.rows : 0); first += IN_FLIGHT * stride)
#pragma unroll
    for (int m = 0, i = first; m < IN_FLIGHT; ++m, i += stride)
      largest = max(largest, magnitude(*x.from(i < x.rows ? i : 0, 0).data));
  return largest;
}
