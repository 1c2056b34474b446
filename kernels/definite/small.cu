// A pencil of type 1 with at most SIZE rows: that many lanes take all steps before its standard
// problem is solved, and as many all steps after that.
#include "definite/small.cuh"
#include "definite/standard.cuh"
#include "scaling/finish.cuh"
#include "scaling/orient.cuh"
#include "scaling/per_matrix.cuh"

// Lanes beyond the batch repeat its last matrix, and store nothing.
template <int SIZE>
struct Member {
  int place = threadIdx.x / SIZE;
  Offset matrix = Offset(blockIdx.x) * (32 / SIZE) + place;
  bool exists;

  INLINE explicit Member(Offset batch) : exists(matrix < batch) { matrix = min(matrix, batch - 1); }
};

// The stages `equilibrate`, `cholesky`, `scale_sides` and `standardize`.
template <class T, int SIZE>
__global__ void __launch_bounds__(32)
    standardize_in_warp(Triangle<T> a, Triangle<T> b, Offset batch, int n, Standard<T> out) {
  const Member<SIZE> own(batch);
  auto& squares = static_shared<Square<T, SIZE>[2][32 / SIZE]>();
  Square<T, SIZE>&u = squares[0][own.place], &c = squares[1][own.place];
  const Offset matrix = own.matrix;
  const int lane = column_index<SIZE>();
  const SmallFactor<T, SIZE> factor(u, b, matrix, n, 0);

  int largest = NO_EXPONENT;
  read_upper<SIZE>(a, matrix, n, factor.exponent, [&](int i, int j, T entry, int k) {
    largest = max(largest, scaled_exponent(c[i][j] = entry, k));
  });
  largest = group_max<SIZE>(largest);
  const int lift = lift_to_top<T>(largest);
  __syncwarp();
#pragma unroll 4
  for (int i = 0; i < n; ++i) {
    const int k = exponent_in<SIZE>(factor.exponent, i) + factor.exponent + lift;
    c[i][lane] = times_any_power_of_two(c[i][lane], k);
  }
  divide_in_warp(c, u, n);

  if (lane >= n || !own.exists) return;
  if (lane == 0) {
    out.exponent[matrix] = -lift, out.minor[matrix] = factor.minor;
    out.info[matrix] = factor.finite && largest != NOT_FINITE_EXPONENT ? SOLVED : NOT_FINITE;
  }
  out.rows[matrix * n + lane] = factor.exponent;
#pragma unroll 4
  for (int i = 0; i < n; ++i) {
    const Offset index = (matrix * n + i) * n + lane;
    const T of_c = c[i][lane], of_u = u[i][lane];
    if (i >= lane) out.c[index] = of_c;
    if (i <= lane) out.u[index] = of_u;
  }
}

struct EarlierStatuses {
  PerMatrix of_a, of_b, minor;
};

// The stages `recover`, `scale_rows` and `finish_pencil`, in place. A lane takes one of k pairs.
template <class T, int SIZE>
__global__ void __launch_bounds__(32)
    recover_in_warp(RowMajor<T> u, RowExponents rows, const int* exponent, EarlierStatuses statuses,
                    Offset batch, int n, int k, Solution<T> solution) {
  const Member<SIZE> member(batch);
  auto& square = static_shared<Square<T, SIZE>[32 / SIZE]>()[member.place];
  const Offset matrix = member.matrix;
  const int lane = column_index<SIZE>();
  const bool live = lane < k && member.exists;
  RealOf<T>* const w = solution.w + matrix * k + lane;
  const RealOf<T> value = live ? times_any_power_of_two(*w, exponent[matrix]) : 0;
  const int of_a = statuses.of_a[matrix], of_b = statuses.of_b[matrix];
  const int earlier = of_a ? of_a : of_b ? of_b : statuses.minor[matrix];
  const int solved = solution.info[matrix];
  Magnitude<T> largest = magnitude(value);

  T* const v = solution.v ? solution.v + matrix * n * k + lane : nullptr;
  if (v) {
    const int of_lane = lane < n ? rows(matrix, lane) : 0;
    Column<T, SIZE> own;
    load_column(own, live ? n : 0, v + (n - 1) * k, -k);
    load_triangle<false>(square, n, &u(matrix, 0, 0), n);
    T first = 0;
    substitute(square, n, own, [&](int i, T x) {
      if (live) v[(n - 1 - i) * k] = first = x;
    });
    load_column(own, live ? n : 0, v, k);
    const Orientation<T> orientation(first);
#pragma unroll
    for (int i = 0; i < SIZE; ++i) {
      own[i] = times_power_of_two(orientation(own[i], i == 0), exponent_in<SIZE>(of_lane, i));
      largest = max(largest, magnitude(own[i]));
    }
    store_column(own, live ? n : 0, v, k);
  }

  largest = group_max<SIZE>(largest);
  const int status = earlier ? earlier : status_of<T>(true, solved != NO_CONVERGENCE, largest);
  if (!live) return;
  if (lane == 0) solution.info[matrix] = status;
  *w = status ? not_a_number<RealOf<T>>() : value;
  for (int i = 0; v && status && i < n; ++i) v[i * k] = not_a_number<T>();
}
