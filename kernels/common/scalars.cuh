// Arithmetic that reads the same for real and complex numbers of either precision.
#pragma once
#include "common/constants.cuh"
#include "common/intrinsics.cuh"
#include "common/shapes.cuh"

#define INLINE __device__ __forceinline__

using Offset = long long;

template <class R>
struct alignas(2 * sizeof(R)) Complex {
  R re, im;

  Complex() = default;
  INLINE Complex(R re, R im = 0) : re(re), im(im) {}
  friend INLINE Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend INLINE Complex operator*(R a, Complex b) { return {a * b.re, a * b.im}; }
  friend INLINE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

// What one load or store can move.
template <class T>
struct alignas(16) Vector {
  static constexpr int LENGTH = 16 / sizeof(T);
  T entries[LENGTH];
};

template <class T>
struct Traits;

template <>
struct Traits<float> : Precision<float> {
  using Real = float;
  using Bits = unsigned;
  static constexpr int FRACTION_BITS = 23, BIAS = 127;
  static constexpr float EPS = 0x1p-23f;
};

template <>
struct Traits<double> : Precision<double> {
  using Real = double;
  using Bits = Word;
  static constexpr int FRACTION_BITS = 52, BIAS = 1023;
  static constexpr double EPS = 0x1p-52;
};

template <class R>
struct Traits<Complex<R>> : Traits<R> {};

template <class T>
using RealOf = typename Traits<T>::Real;
template <class T>
constexpr bool IS_COMPLEX = sizeof(T) > sizeof(RealOf<T>);

template <class T>
INLINE RealOf<T> real(T x) {
  if constexpr (IS_COMPLEX<T>)
    return x.re;
  else
    return x;
}
template <class T>
INLINE RealOf<T> imag(T x) {
  if constexpr (IS_COMPLEX<T>)
    return x.im;
  else
    return 0;
}
template <class T>
INLINE T conj(T x) {
  if constexpr (IS_COMPLEX<T>)
    return {x.re, -x.im};
  else
    return x;
}

// A plain negation would flush a subnormal part.
template <class T>
INLINE T conj_no_ftz(T x) {
  if constexpr (IS_COMPLEX<T>) x.im = multiply_no_ftz(x.im, RealOf<T>(-1));
  return x;
}

// The real part of conj(a) * b.
template <class T>
INLINE RealOf<T> inner(T a, T b) {
  if constexpr (IS_COMPLEX<T>)
    return fma(a.re, b.re, a.im * b.im);
  else
    return a * b;
}

// sum + |x|^2, in explicit steps that leave the compiler no choice of rounding.
template <class T>
INLINE RealOf<T> add_square(T x, RealOf<T> sum) {
  if constexpr (IS_COMPLEX<T>) sum = fma(x.im, x.im, sum);
  return fma(real(x), real(x), sum);
}

// f applied to the real and the imaginary part.
template <class T, class F>
INLINE T each_part(T x, F f) {
  if constexpr (IS_COMPLEX<T>)
    return {f(x.re), f(x.im)};
  else
    return f(x);
}

template <class R>
INLINE Complex<R> fma(Complex<R> a, Complex<R> b, Complex<R> c) {
  return {fma(a.re, b.re, fma(-a.im, b.im, c.re)), fma(a.re, b.im, fma(a.im, b.re, c.im))};
}
template <class R>
INLINE Complex<R> fma(R a, Complex<R> b, Complex<R> c) {
  return {fma(a, b.re, c.re), fma(a, b.im, c.im)};
}

template <class R>
INLINE Complex<R> fma_no_ftz(Complex<R> a, Complex<R> b, Complex<R> c) {
  return {fma_no_ftz(a.re, b.re, fma_no_ftz(-a.im, b.im, c.re)),
          fma_no_ftz(a.re, b.im, fma_no_ftz(a.im, b.re, c.im))};
}

// The next four take normal numbers only. That spares them the slow paths of / and sqrt, which
// would cost a call and its registers in every inner loop. These two are good to an ulp.
template <class Real>
INLINE Real reciprocal(Real x) {
  const Real r = estimate_reciprocal(x);
  if constexpr (sizeof(Real) == 4) return r;
  const Real error = fma(-x, r, Real(1));
  return fma(r, fma(error, error, error), r);
}

template <class Real>
INLINE Real inverse_sqrt(Real x) {
  const Real r = estimate_inverse_sqrt(x), error = fma(-x * r, r, Real(1));
  return fma(r * error, sizeof(Real) == 4 ? Real(0.5) : fma(Real(0.375), error, Real(0.5)), r);
}

// These two are almost always correctly rounded.
template <class Real>
INLINE Real divide(Real a, Real b) {
  const Real r = reciprocal(b), q = a * r;
  return fma(fma(-q, b, a), r, q);
}

template <class Real>
INLINE Real square_root(Real x) {
  const Real r = inverse_sqrt(x), root = x * r;
  return fma(fma(-root, root, x), r * Real(0.5), root);
}

template <class To, class From>
INLINE To bit_cast(From x) {
  static_assert(sizeof(To) == sizeof(From));
  To y;
  memcpy(&y, &x, sizeof y);
  return y;
}

INLINE constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }
