// Exact scaling by powers of two, on the bits of numbers that may be subnormal or not finite.
#pragma once
#include "common/scalars.cuh"

// The bits of |x|. As integers they are ordered like the numbers, with NaN above infinity.
template <class T>
using Magnitude = typename Traits<T>::Bits;

template <class T>
INLINE Magnitude<T> magnitude(T x) {
  return max(bit_cast<Magnitude<T>>(real(x)) << 1, bit_cast<Magnitude<T>>(imag(x)) << 1) >> 1;
}

template <class T>
INLINE bool is_finite(Magnitude<T> bits) {
  return bits >> Traits<T>::FRACTION_BITS <= 2 * Traits<T>::BIAS;
}

template <class T>
INLINE T not_a_number() {
  return each_part(T(0), [](RealOf<T>) { return bit_cast<RealOf<T>>(~Magnitude<T>(0) >> 1); });
}

// The k with 2^(k - 1) <= x < 2^k; 0 for zero and for what is not finite.
template <class T>
INLINE int exponent_of(Magnitude<T> bits) {
  if (bits == 0 || !is_finite<T>(bits)) return 0;
  const int field = bits >> Traits<T>::FRACTION_BITS;
  return (field > 0 ? field : 64 - __clzll(bits) - Traits<T>::FRACTION_BITS) + 1 - Traits<T>::BIAS;
}

template <class Real>
INLINE Real power_of_two(int k) {
  return bit_cast<Real>(Magnitude<Real>(k + Traits<Real>::BIAS) << Traits<Real>::FRACTION_BITS);
}

// x * 2^k in two steps, since 2^k itself may be out of range.
template <class T>
INLINE T times_power_of_two(T x, int k) {
  using Real = RealOf<T>;
  return each_part(x, [=](Real part) {
    return multiply_no_ftz(multiply_no_ftz(part, power_of_two<Real>(k / 2)),
                           power_of_two<Real>(k - k / 2));
  });
}

// The same for any k at all.
template <class T>
INLINE T times_any_power_of_two(T x, int k) {
  constexpr int MOST = 3 * (Traits<T>::BIAS - 1);  // more takes every number out of range
  k = max(-MOST, min(k, MOST));
  const RealOf<T> third = power_of_two<RealOf<T>>(k / 3);
  return times_power_of_two(
      each_part(x, [=](RealOf<T> part) { return multiply_no_ftz(part, third); }), k - k / 3);
}

// Takes a matrix's entries below 2^top, or to 0 if any is not finite, so that no stage meets a NaN.
template <class T>
struct Scaling {
  bool finite;
  int exponent;

  INLINE explicit Scaling(Magnitude<T> largest, int top = 0)
      : finite(is_finite<T>(largest)), exponent(exponent_of<T>(largest) - top) {}
  INLINE T operator()(T x) const {
    const T scaled = times_power_of_two(x, -exponent);  // in any case, which spares a branch
    return finite ? scaled : T(0);
  }
  INLINE int info() const { return finite ? SOLVED : NOT_FINITE; }
};

// That of a matrix before its reduction, from its largest entries on and off the diagonal. A
// penalty is lifted, or the rest of the matrix would become negligible.
template <class T>
INLINE Scaling<T> reduction_scaling(Magnitude<T> diagonal, Magnitude<T> coupling) {
  constexpr int LIFT = Traits<T>::PENALTY_EXPONENT;
  const int gap = exponent_of<T>(diagonal) - exponent_of<T>(coupling);
  const bool dwarfs = diagonal > coupling && coupling > 0 && gap >= LIFT + DWARFS_BITS;
  return Scaling<T>(max(diagonal, coupling), Traits<T>::REDUCTION_EXPONENT + LIFT * dwarfs);
}

template <class T>
struct Scaled {
  T* a;
  int *exponent, *info;
};

// Conversions to and from double precision. Plain ones would flush float32's subnormals.
template <class Real>
INLINE double widened(Real x) {
  if constexpr (sizeof(Real) == 8) return x;
  return fabs(x) < 1 ? double(multiply_no_ftz(x, Real(0x1p30))) * 0x1p-30 : double(x);
}

template <class Real>
INLINE Complex<double> widened(Complex<Real> x) {
  return {widened(x.re), widened(x.im)};
}

template <class Real>
INLINE Real narrowed(double x) {
  if constexpr (sizeof(Real) == 8) return x;
  return fabs(x) < 1 ? multiply_no_ftz(Real(x * 0x1p30), Real(0x1p-30)) : Real(x);
}
