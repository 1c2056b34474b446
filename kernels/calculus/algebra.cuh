// Products of small matrices with their eigenvectors V, in double precision.
//
// A thread holds one entry of every matrix in a formula, and a block takes whole matrices:
//
//   threads   | matrix 0: row 0, row 1, ... | matrix 1: row 0, row 1, ... | ... | spare |
//   shared    | V, operand                  | V, operand                  | ... |
//
// A spare thread repeats the work of the block's last entry, and stores nothing.
#pragma once
#include "common/views.cuh"
#include "scaling/powers.cuh"

using namespace shapes::Calculus;
constexpr int MOST_THREADS = LARGEST_ORDER * LARGEST_ORDER;

// Rows lie an odd number of entries apart, so a column has no bank conflict.
INLINE constexpr int shared_entries(int n) { return 2 * n * (n | 1); }

template <class T>
INLINE RealOf<T> modulus(T x) {
  if constexpr (IS_COMPLEX<T>) return hypot(x.re, x.im);
  return fabs(real(x));
}

INLINE void store_rounded(double& to, double x) { to = x; }
INLINE void store_rounded(float& to, double x) {
  const unsigned sign = bit_cast<Word>(x) >> 63 << 31;
  const unsigned subnormal = bit_cast<Word>(fma(fabs(x), 0x1p149, 0x1p52));
  to = fabs(x) < 0x1p-126 ? bit_cast<float>(sign | subnormal) : float(x);
}
template <class R>
INLINE void store_rounded(Complex<R>& to, Complex<double> x) {
  store_rounded(to.re, x.re), store_rounded(to.im, x.im);
}

// Solved matrices. Each w is one row.
template <class T>
struct Spectra {
  Strided<RealOf<T>> w;
  Strided<T> v;
  Offset batch, n, per_block;
};

// Where a member takes x, that is this thread's entry of a matrix X, and so is what it returns.
// The whole block must call it.
template <class T>
struct Entry {
  using Wide = decltype(widened(T()));

  const Strided<RealOf<T>> w;
  const int n;
  Offset matrix;
  int row, column;
  bool stores;
  Wide *vectors, *operand, vectors_entry;

  INLINE explicit Entry(const Spectra<T>& solved) : w(solved.w), n(solved.n) {
    const Offset first = blockIdx.x * solved.per_block;
    const int entries = min(solved.batch - first, solved.per_block) * n * n;
    const int index = min(int(threadIdx.x), entries - 1), slot = index / (n * n);
    matrix = first + slot, row = index / n % n, column = index % n;
    stores = int(threadIdx.x) < entries;
    vectors = dynamic_shared<Wide>(solved.per_block * shared_entries(n)) + slot * shared_entries(n);
    operand = vectors + shared_entries(n) / 2;
    vectors_entry = of(solved.v);
    if (stores) vectors[place(row, column)] = vectors_entry;
  }

  INLINE int place(int i, int j) const { return i * (n | 1) + j; }
  INLINE double eigenvalue(int i) const { return widened(w(matrix, 0, i)); }
  INLINE Wide of(const Strided<T>& x) const { return widened(x(matrix, row, column)); }
  INLINE void store(T* out, Wide x) const {
    if (stores) store_rounded(out[(matrix * n + row) * n + column], x);
  }

  // X stays in `operand` until the next call.
  INLINE void share(Wide x) const {
    __syncthreads();
    if (stores) operand[place(row, column)] = x;
    __syncthreads();
  }

  INLINE Wide adjoint(Wide x) const { return share(x), conj(operand[place(column, row)]); }

  // Exactly Hermitian, since addition commutes.
  INLINE Wide hermitian_part(Wide x) const {
    share(0.5 * x);
    return operand[place(row, column)] + conj(operand[place(column, row)]);
  }

  INLINE Wide v_times(Wide x) const { return share(x), product<false, false>(vectors, operand); }
  INLINE Wide vh_times(Wide x) const { return share(x), product<true, false>(vectors, operand); }
  INLINE Wide times_v(Wide x) const { return share(x), product<false, false>(operand, vectors); }
  INLINE Wide times_vh(Wide x) const { return share(x), product<false, true>(operand, vectors); }

  // V^H X V, and the Hermitian part of V X V^H.
  INLINE Wide projected(Wide x) const { return times_v(vh_times(x)); }
  INLINE Wide restored(Wide x) const { return hermitian_part(times_vh(v_times(x))); }

  template <bool ADJOINT_A, bool ADJOINT_B>
  INLINE Wide product(const Wide* a, const Wide* b) const {
    Wide sum = 0;
#pragma unroll 4
    for (int k = 0; k < n; ++k)
      sum = fma(ADJOINT_A ? conj(a[place(k, row)]) : a[place(row, k)],
                ADJOINT_B ? conj(b[place(column, k)]) : b[place(k, column)], sum);
    return sum;
  }

  INLINE double column_sum(double x) const {
    share(x);
    double sum = 0;
    for (int k = 0; k < n; ++k) sum += real(operand[place(k, column)]);
    return sum;
  }
};
