// The eigenpairs of a caller's diag(d) + rho z z^H, as one merge of divide and conquer. These
// kernels bring the problem into a merge's form, and the results back. The twin is
// stedc/tree/rank_one.py.
#include "common/views.cuh"
#include "common/warps.cuh"
#include "scaling/powers.cuh"
#include "tree/records.cuh"

// Of one matrix's vector, whose entries the lanes share.
template <class T>
INLINE Magnitude<T> largest_entry(Strided<T> x, Offset matrix, int n) {
  Magnitude<T> largest = 0;
  for (int j = lane_index(); j < n; j += 32) largest = max(largest, magnitude(x(matrix, 0, j)));
  return group_max<32>(largest);
}

template <class T>
INLINE Complex<double> wide_parts(T x) {
  return {widened(real(x)), widened(imag(x))};
}

// Two rows for each matrix, which show z in the basis Q, and whether Q is unitary.
template <class T>
struct Probes {
  const T *rows, *times_q, *back;  // `back` is rows Q Q^H; all are null without a basis

  INLINE bool come_back(Offset matrix, int n, double within) const {
    bool close = true;
    for (Offset j = 2 * n * matrix + lane_index(); j < 2 * n * (matrix + 1); j += 32)
      close &= wide_square(back[j] - rows[j]) <= within * within;
    return !__any_sync(ALL_LANES, !close);
  }
};

// A warp writes two rows for one problem, which are then multiplied by the caller's basis Q. The
// first is z^H, scaled to real and imaginary parts below 1. The second is pseudo-random, and serves
// to test that Q is unitary.
template <class T>
__global__ void form_probes(Offset count, Strided<T> z, int n, unsigned scrambler, T* rows) {
  const Offset matrix = own_item();
  if (matrix >= count) return;
  const Scaling<T> scaling(largest_entry(z, matrix, n));
  for (unsigned j = lane_index(); j < n; j += 32) {
    rows[2 * matrix * n + j] = conj(scaling(z(matrix, 0, j)));
    rows[(2 * matrix + 1) * n + j] = RealOf<T>(j * j * scrambler * 0x1p-31 - 1);
  }
}

// rho keeps its own precision, since it need not lie within the range of the other operands.
struct Rhos {
  const void* values;
  Offset stride, are_double;

  INLINE double operator[](Offset matrix) const {
    return are_double ? static_cast<const double*>(values)[matrix * stride]
                      : widened(static_cast<const float*>(values)[matrix * stride]);
  }
};

struct PosingLimits {
  Offset of_zero, furthest_exponent;
  double smallest_rho, unitary_within;

  template <class T>
  INLINE int exponent(Magnitude<T> largest) const {
    return largest ? exponent_of<T>(largest) : of_zero;
  }
};

template <class T>
struct Posed {
  Spectrum<RealOf<T>> halves;
  RankOne<RealOf<T>> update;
  RealOf<T>* leaves;
  T* phases;
  int *falls, *exponent, *info, *basis_info;
};

// The place of pole i among the n in ascending order, where ties keep their order.
template <class Pole>
INLINE int place_of(int i, int n, Pole pole) {
  const auto own = pole(min(i, n - 1));
  int place = 0;
  for (int first = 0; first < n; first += 32) {
    const auto loaded = pole(min(first + lane_index(), n - 1));
#pragma unroll 8
    for (int k = 0; k < min(32, n - first); ++k) {
      const auto other = from_lane(loaded, k);
      place += other < own || (other == own && first + k < i);
    }
  }
  return place;
}

// Makes a problem real and scaled, with ascending poles, a z of norm 1 and rho >= 0. A warp takes
// 32 entries of d and z, and a lane sorts its pole by counting the poles below it. Each warp finds
// the problem's scales for itself, which costs less than that count.
template <class T>
__global__ void pose_rank_one(Offset count, Strided<RealOf<T>> d, Strided<T> z, Rhos rhos,
                              Probes<T> probes, int n, PosingLimits limits, Posed<T> out) {
  using Real = RealOf<T>;
  if (own_item() >= count) return;
  const Offset matrix = own_item() / ceil_div(n, 32), first = matrix * n;
  const int i = own_item() % ceil_div(n, 32) * 32 + lane_index();
  const Magnitude<T> of_d = largest_entry(d, matrix, n), of_z = largest_entry(z, matrix, n);
  const Word of_rho = magnitude(rhos[matrix]);
  const bool finite = is_finite<T>(max(of_d, of_z)) && is_finite<double>(of_rho);
  const bool unitary = !probes.rows || probes.come_back(matrix, n, limits.unitary_within);
  const auto normalized = [&](int j) -> Complex<double> {
    if (!finite || !unitary) return 0;
    if (probes.rows) return conj(wide_parts(probes.times_q[2 * first + j]));
    return times_power_of_two(wide_parts(z(matrix, 0, j)), -exponent_of<T>(of_z));
  };

  double squares = 0;
  for (int j = lane_index(); j < n; j += 32) squares = add_square(normalized(j), squares);
  squares = group_sum<32>(squares);
  const double term = Scaling<double>(of_rho)(rhos[matrix]) * squares;  // times 2^lift
  const int lift = limits.exponent<double>(of_rho) + 2 * limits.exponent<T>(of_z);
  const int of_term = max(limits.exponent<double>(magnitude(term)) + lift, int(limits.of_zero));
  const int exponent = max(limits.exponent<T>(of_d), of_term);
  const auto pole = [&](int j) {
    const double x = times_any_power_of_two(widened(d(matrix, 0, j)), -exponent);
    return finite ? Real(term < 0 ? -x : x) : Real(0);
  };

  const int place = place_of(i, n, pole);
  if (i >= n) return;
  const Complex<double> own = normalized(i);
  const double size = hypot(own.re, own.im);
  T phase = 1;  // where z is so small that it deflates anyway
  if (size > 0x1p-511) {
    phase = Real(own.re / size);
    if constexpr (IS_COMPLEX<T>) phase.im = own.im / size;
  }
  out.update.poles[first + place] = pole(i), out.update.source[first + place] = i;
  out.update.z[first + place] = squares > 0 ? size / sqrt(squares) : 1 / sqrt(double(n));
  out.phases[first + i] = phase, out.leaves[first + i] = 1;
  if (i > 0) return;
  const double rho = fabs(times_any_power_of_two(term, lift - exponent));
  const int reach = limits.furthest_exponent;
  out.update.rho[matrix] = rho > limits.smallest_rho ? rho : 0;
  out.halves.converged[2 * matrix] = out.halves.converged[2 * matrix + 1] = 1;
  out.falls[matrix] = term < 0, out.exponent[matrix] = max(-reach, min(exponent, reach));
  out.info[matrix] = finite ? SOLVED : NOT_FINITE;
  out.basis_info[matrix] = unitary ? SOLVED : NOT_UNITARY;
}

// A warp gives one row of the merge's eigenvectors u its phase of z back. The warp of a problem's
// first row also stores the eigenvalues, and if u is null, a warp does only that. Where rho was
// negative (`falls`), the eigenvalues are negated and the pairs reversed.
template <class T>
__global__ void restore_rank_one(Offset count, int n, const int* falls, const T* phases,
                                 const RealOf<T>* w, const RealOf<T>* u, RealOf<T>* values, T* v) {
  const Offset row = own_item(), matrix = u ? row / n : row;
  if (row >= count) return;
  const bool reversed = falls[matrix], takes_values = !u || row == matrix * n;
  for (int j = lane_index(); j < n; j += 32) {
    const int source = reversed ? n - 1 - j : j;
    if (u) v[row * n + j] = u[row * n + source] * phases[row];
    if (takes_values) values[matrix * n + j] = (reversed ? -1 : 1) * w[matrix * n + source];
  }
}
