// A pencil of type 1 with at most 32 rows: a warp takes all steps before its standard problem is
// solved, and another one all steps after that.
#include "definite/small.cuh"
#include "scaling/finish.cuh"
#include "scaling/orient.cuh"

template <class T>
struct Standardized {
  T *c, *u;
  int *rows, *exponent, *info;
};

// The stages `equilibrate`, `cholesky`, `scale_sides` and `standardize`.
template <class T>
__global__ void __launch_bounds__(32)
    standardize_in_warp(Triangle<T> a, Triangle<T> b, int n, Standardized<T> out) {
  struct Shared {
    Square<T> u;
    Square<T> c;
  };
  auto& shared = static_shared<Shared>();
  Square<T>&u = shared.u, &c = shared.c;
  const Offset matrix = blockIdx.x;
  const int lane = threadIdx.x;
  const SmallFactor<T> factor(u, b, matrix, n, 0);

  int largest = NO_EXPONENT;
  read_upper(a, matrix, n, factor.exponent, [&](int i, int j, T entry, int k) {
    largest = max(largest, scaled_exponent(c[i][j] = entry, k));
  });
  largest = group_max<32>(largest);
  const int lift = lift_to_top<T>(largest);
  __syncwarp();
#pragma unroll 4
  for (int i = 0; i < n; ++i) {
    const int k = __shfl_sync(ALL_LANES, factor.exponent, i) + factor.exponent + lift;
    c[i][lane] = times_any_power_of_two(c[i][lane], k);
  }
  divide_in_warp<T>(c, u, n);

  const int status = factor.finite && largest != NOT_FINITE_EXPONENT ? factor.minor : NOT_FINITE;
  if (lane == 0) out.exponent[matrix] = -lift, out.info[matrix] = status;
  if (lane >= n) return;
  out.rows[matrix * n + lane] = factor.exponent;
#pragma unroll 4
  for (int i = 0; i < n; ++i) {
    const Offset index = (matrix * n + i) * n + lane;
    if (i >= lane) out.c[index] = status ? T(0) : c[i][lane];
    if (i <= lane && out.u) out.u[index] = u[i][lane];
  }
}

// The stages `recover`, `scale_rows` and `finish_pencil`, in place. A lane takes one of k pairs.
template <class T>
__global__ void __launch_bounds__(32)
    recover_in_warp(Standardized<T> pencil, int n, int k, Solution<T> solution) {
  auto& square = static_shared<Square<T>>();
  const Offset matrix = blockIdx.x;
  const int lane = threadIdx.x;
  const bool live = lane < k;
  RealOf<T>* const w = solution.w + matrix * k + lane;
  const RealOf<T> value = live ? times_any_power_of_two(*w, pencil.exponent[matrix]) : 0;
  const int earlier = pencil.info[matrix], solved = solution.info[matrix];
  Magnitude<T> largest = magnitude(value);

  T* const v = solution.v ? solution.v + matrix * n * k + lane : nullptr;
  if (v) {
    const int exponent = lane < n ? pencil.rows[matrix * n + lane] : 0;
    Column<T> own;
    load_column(own, live ? n : 0, v + (n - 1) * k, -k);
    load_triangle<false>(square, n, pencil.u + matrix * n * n, n);
    T first = 0;
    substitute(square, n, own, [&](int i, T x) {
      if (live) v[(n - 1 - i) * k] = first = x;
    });
    load_column(own, live ? n : 0, v, k);
    const Orientation<T> orientation(first);
#pragma unroll
    for (int i = 0; i < BLOCK; ++i) {
      if (i >= n) break;
      const T entry =
          times_power_of_two(orientation(own[i], i == 0), __shfl_sync(ALL_LANES, exponent, i));
      if (live) v[i * k] = entry;
      largest = max(largest, magnitude(entry));
    }
  }

  largest = group_max<32>(largest);
  const int status = earlier ? earlier : status_of<T>(true, solved != NO_CONVERGENCE, largest);
  if (lane == 0) solution.info[matrix] = status;
  if (live) *w = status ? not_a_number<RealOf<T>>() : value;
  for (int i = 0; v && live && status && i < n; ++i) v[i * k] = not_a_number<T>();
}
