// Cholesky factors, triangular solves and pencils of order at most SIZE <= 32. A block is one warp,
// SIZE lanes take a matrix, and a lane holds one column. For a pencil A v = w B v (LAPACK's type
// 1), one launch takes all steps before its standard problem is solved, and another all steps
// after.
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

// Overwrites the upper triangle of B with its Cholesky factor U (LAPACK: potf2). `complete_factor`
// in cholesky.cu clears the lower triangle afterwards.
template <class T, int SIZE>
__global__ void __launch_bounds__(32) factor_small(RowMajor<T> b, Offset batch, int n, int* info) {
  const Member<SIZE> own(batch);
  auto& u = static_shared<Square<T, SIZE>[32 / SIZE]>()[own.place];
  const int lane = column_index<SIZE>();
  load_triangle<true>(u, n, &b(own.matrix, 0, 0), b.row_stride);
  const int minor = factor_in_warp(u, n);
  if (lane >= n || !own.exists) return;
  if (lane == 0) info[own.matrix] = minor;
  for (int i = 0; i <= lane; ++i) b(own.matrix, i, lane) = u[i][lane];
}

// Solves U^H X = B or U X = B in place, a warp to 32 columns of a matrix.
template <class T, bool ADJOINT>
__global__ void __launch_bounds__(32)
    solve_small(RowMajor<T> u, int n, RowMajor<T> b, int columns) {
  auto& square = static_shared<Square<T>>();
  const int strips = ceil_div(columns, 32), column = blockIdx.x % strips * 32 + lane_index();
  const int matrix = blockIdx.x / strips, stride = ADJOINT ? b.row_stride : -b.row_stride;
  T* const first = &b(matrix, ADJOINT ? 0 : n - 1, column);
  Column<T> own;
  load_column(own, column < columns ? n : 0, first, stride);
  load_triangle<ADJOINT>(square, n, &u(matrix, 0, 0), u.row_stride);
  substitute(square, n, own, [&](int i, T x) {
    if (column < columns) first[i * stride] = x;
  });
}

// Forms C = U^-H A U^-1 (LAPACK: sygs2). `Standard` says whether A is scaled and B factored first.
template <class T, int SIZE>
__global__ void __launch_bounds__(32)
    standardize_in_warp(Triangle<T> a, Triangle<T> b, Offset batch, int n, Standard<T> out) {
  const Member<SIZE> own(batch);
  auto& squares = static_shared<Square<T, SIZE>[2][32 / SIZE]>();
  Square<T, SIZE>&u = squares[0][own.place], &c = squares[1][own.place];
  const Offset matrix = own.matrix;
  const int lane = column_index<SIZE>();
  SmallFactor<T, SIZE> factor;
  if (out.factors()) {
    factor = SmallFactor<T, SIZE>(u, b, matrix, n, 0);
  } else {
    if (out.scales() && lane < n) factor.exponent = out.rows(matrix, lane);
    load_triangle<true>(u, n, &out.u(matrix, 0, 0), out.u.row_stride);
  }

  int largest = NO_EXPONENT;
  read_upper<SIZE>(a, matrix, n, factor.exponent, [&](int i, int j, T entry, int k) {
    largest = max(largest, scaled_exponent(c[i][j] = entry, k));
  });
  largest = group_max<SIZE>(largest);
  const int lift = out.scales() ? lift_to_top<T>(largest) : 0;
  __syncwarp();
#pragma unroll 4
  for (int i = 0; i < n; ++i) {
    const int k = exponent_in<SIZE>(factor.exponent, i) + factor.exponent + lift;
    c[i][lane] = times_any_power_of_two(c[i][lane], k);
  }
  divide_in_warp(c, u, n);

  if (lane >= n || !own.exists) return;
  if (lane == 0 && out.scales()) {
    out.exponent[matrix] = -lift;
    out.info[matrix] = factor.finite && largest != NOT_FINITE_EXPONENT ? SOLVED : NOT_FINITE;
  }
  if (lane == 0 && out.factors()) out.minor[matrix] = factor.minor;
  if (out.factors()) out.rows.values[matrix * n + lane] = factor.exponent;
  T *to_c = &out.c(matrix, 0, lane), *to_u = &out.u(matrix, 0, lane);
#pragma unroll 4
  for (int i = 0; i < n; ++i, to_c += out.c.row_stride, to_u += out.u.row_stride) {
    const T of_c = c[i][lane], of_u = u[i][lane];
    if (i >= lane) *to_c = of_c;
    if (i <= lane && out.factors()) *to_u = of_u;
  }
}

struct EarlierStatuses {
  PerMatrix of_a, of_b, minor;
};

// Turns the eigenpairs of C into those of the pencil, in place: solves with U, undoes the scalings,
// and sets the status. These are the stages `recover`, `scale_rows` and `finish_pencil`. A lane
// takes one of k pairs.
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
