// One step of the reduction to tridiagonal form, which the reduction kernels share (LAPACK: larfg,
// hetd2).
//
// Column k is (d, alpha, x) from the diagonal down; alpha's row is called the head. The reflector
// is v = (1, scale x). The kernels multiply by x rather than v, so the product y = A x need not
// wait for the norm of x. With c the head's column of A, A v = c + scale y.
#pragma once
#include "common/scalars.cuh"

// One row's entries of y and c.
template <class T>
struct alignas(sizeof(T) == 4 ? 8 : 16) Products {
  T y, c;
};

// One row's entries of the update A -= v w^H + w v^H.
template <class T>
struct alignas(sizeof(T) == 4 ? 8 : 16) Update {
  T v, w;

  INLINE T applied(T entry, Update column) const {
    return fma(-v, conj(column.w), fma(-w, conj(column.v), entry));
  }
};

// (I - tau v v^H)^H (alpha, x) = (beta, 0), with beta real.
template <class T>
struct Reflector {
  using Real = RealOf<T>;
  Real beta;
  T tau, scale;

  Reflector() = default;

  // It is the identity if there is at most `negligible` to remove.
  INLINE Reflector(T alpha, Real x_squared, Real negligible = Traits<T>::NEGLIGIBLE) {
    const Real rest = IS_COMPLEX<T> ? fma(imag(alpha), imag(alpha), x_squared) : x_squared;
    beta = -copysign(square_root(fma(real(alpha), real(alpha), rest)), real(alpha));
    const T pivot = alpha - T(beta);
    tau = each_part(pivot, [&](Real part) { return divide(-part, beta); });
    if constexpr (IS_COMPLEX<T>)
      scale = each_part(conj(pivot), [&](Real part) { return divide(part, inner(pivot, pivot)); });
    else
      scale = divide(Real(1), pivot);
    if (rest <= negligible * negligible) beta = real(alpha), tau = scale = 0;
  }

  // The tau that goes with (alpha - beta, x) in place of v.
  INLINE T weight_without_scale() const {
    if (real(scale) == 0) return 0;
    return each_part(conj(scale), [&](Real part) { return divide(-part, beta); });
  }

  // One row's entry of A v.
  INLINE T times_v(Products<T> row) const { return fma(scale, row.y, row.c); }

  // w = tau A v - |tau|^2 (v^H A v) v / 2.
  INLINE Update<T> update(T v, T av, Real vav) const {
    return {v, fma(inner(tau, tau) * Real(-0.5) * vav, v, tau * av)};
  }
};

// A step for rows that know only their own products, those of the head, and xy = x^H y.
template <class T>
struct Step {
  using Real = RealOf<T>;
  Reflector<T> reflector;
  Real vav;
  T head_w;

  INLINE Step(Reflector<T> h, Products<T> head, Real xy)
      : reflector(h),
        vav(real(head.c) + 2 * real(h.scale * head.y) + inner(h.scale, h.scale) * xy),
        head_w(h.update(1, h.times_v(head), vav).w) {}

  // For the row that lies `depth` rows below the head. x is 0 unless that is positive.
  INLINE Update<T> update(int depth, T x, Products<T> row) const {
    const Update<T> u =
        reflector.update(depth == 0 ? T(1) : reflector.scale * x, reflector.times_v(row), vav);
    return {u.v, depth < 0 ? T(0) : u.w};
  }

  // That row's entry of the next column.
  INLINE T next_column(Update<T> update, Products<T> row) const {
    return fma(-update.v, conj(head_w), row.c - update.w);
  }
};

// A batch of matrices under reduction. Row k of `a` ends up as reflector k, conjugated.
template <class T>
struct ReductionWork {
  T* a;
  RealOf<T>*d, *e;
  T* tau;
  Offset n;

  // The same for the part of one matrix from row and column `start` on.
  INLINE ReductionWork trailing(Offset matrix, int start) const {
    return {a + (matrix * n + start) * n + start, d + matrix * n + start,
            e + matrix * (n - 1) + start, tau + matrix * n + start, n};
  }
  INLINE T& operator()(int row, int column) const { return a[row * n + column]; }

  INLINE void store_step(int k, RealOf<T> diagonal, Reflector<T> h) const {
    d[k] = diagonal, e[k] = h.beta, tau[k] = h.tau;
  }

  // A reflector is zero over the `start` columns that earlier kernels reduced. A warp takes a row.
  INLINE void clear_before(int start, int reflectors, int warp, int warps) const {
    for (int k = warp; k < reflectors; k += warps)
      for (int j = threadIdx.x % 32; j < start; j += 32) (*this)(k, j - start) = 0;
  }
};
