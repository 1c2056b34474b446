// Reading the input, exact scaling by powers of two, and the status of a result.
#include "common/scalars.cuh"

// As in stedc/status.py.
enum Status {
  SOLVED = 0,
  NOT_FINITE = -1,
  NOT_HERMITIAN = -2,
  OVERFLOWED = -3,
  NO_CONVERGENCE = -4
};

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

// A plain negation would flush a subnormal part.
template <class T>
INLINE T conj_no_ftz(T x) {
  if constexpr (IS_COMPLEX<T>) x.im = multiply_no_ftz(x.im, RealOf<T>(-1));
  return x;
}

// Takes a matrix's entries below 2^top, or to 0 if any is not finite, so that no stage meets a NaN.
template <class T>
struct Scaling {
  bool finite;
  int exponent;

  INLINE explicit Scaling(Magnitude<T> largest, int top = 0)
      : finite(is_finite<T>(largest)), exponent(exponent_of<T>(largest) - top) {}
  INLINE T operator()(T x) const { return finite ? times_power_of_two(x, -exponent) : T(0); }
  INLINE int info() const { return finite ? SOLVED : NOT_FINITE; }
};

// `largest` is over the eigenvalues, scaled back.
template <class T>
INLINE int status_of(bool finite, bool converged, Magnitude<T> largest) {
  if (!finite) return NOT_FINITE;
  if (!converged) return NO_CONVERGENCE;
  return is_finite<T>(largest) ? SOLVED : OVERFLOWED;
}

template <class T>
struct Solution {
  RealOf<T>* w;
  T* v;  // may be null
  int* info;

  // A block scales one matrix's ascending eigenvalues back, and returns its status. Where several
  // blocks share the matrix, one of them `stores`.
  INLINE int store_eigenvalues(Offset matrix, int n, const RealOf<T>* scaled, int exponent,
                               bool finite, bool converged, bool stores = true) const {
    const auto unscaled = [&](int i) { return times_power_of_two(scaled[i], exponent); };
    const int status =
        status_of<T>(finite, converged, max(magnitude(unscaled(0)), magnitude(unscaled(n - 1))));
    if (!stores) return status;
    if (threadIdx.x == 0) info[matrix] = status;
    for (int i = threadIdx.x; i < n; i += blockDim.x)
      w[matrix * n + i] = status ? not_a_number<RealOf<T>>() : unscaled(i);
    return status;
  }
};

template <class T>
struct Scaled {
  T* a;
  int *exponent, *info;
};

// Matrices with any strides, counted in entries.
template <class T>
struct Strided {
  const T* data;
  Offset matrix_stride, row_stride, column_stride;

  INLINE const T& operator()(Offset matrix, int row, int column) const {
    return data[matrix * matrix_stride + row * row_stride + column * column_stride];
  }
};

// The triangle that is read, seen so that its rows are the direction to read along.
template <class T>
struct Triangle {
  Strided<T> stored;
  Offset lower, transposed;

  INLINE bool holds(int row, int column) const { return lower ? column <= row : column >= row; }

  // Entry (row, column) of the Hermitian matrix, where the triangle holds x.
  INLINE T entry(T x, int row, int column) const {
    return row == column ? T(real(x)) : transposed ? conj_no_ftz(x) : x;
  }
  INLINE T operator()(Offset matrix, int row, int column) const {
    return entry(stored(matrix, row, column), row, column);
  }
};
