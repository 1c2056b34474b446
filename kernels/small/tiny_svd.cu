// The one-sided Jacobi SVD of `svd.cu`, for matrices so tiny that one thread holds a whole matrix.
// The loops over rows and columns are then fully unrolled, and no shuffles are needed. A matrix is
// padded to SIZE x SIZE with zeros, and no step mixes the padding with the rest.
#include "scaling/orient.cuh"
#include "small/shears.cuh"
#include "small/svd_call.cuh"
#include "tridiag/householder.cuh"

using shapes::Small::SVD_THREADS;

template <class T, int SIZE>
struct Column {
  T entries[SIZE];

  INLINE T& operator[](int i) { return entries[i]; }

  // This and the next two take the rows from `first` on.
  INLINE RealOf<T> squares(int first = 0) const {
    RealOf<T> sum = 0;
#pragma unroll
    for (int i = first; i < SIZE; ++i) sum = add_square(entries[i], sum);
    return sum;
  }
  INLINE T dot(const Column& y, int first = 0) const {
    T sum = 0;
#pragma unroll
    for (int i = first; i < SIZE; ++i) sum = fma(conj(entries[i]), y.entries[i], sum);
    return sum;
  }
  INLINE void add(T factor, const Column& x, int first = 0) {
#pragma unroll
    for (int i = first; i < SIZE; ++i) entries[i] = fma(factor, x.entries[i], entries[i]);
  }
  INLINE void take_if(bool takes, const Column& x) {
#pragma unroll
    for (int i = 0; i < SIZE; ++i) entries[i] = takes ? x.entries[i] : entries[i];
  }
};

// visit(0) to visit(COUNT - 1), unrolled.
template <int COUNT, class Visit>
INLINE void repeat(Visit visit) {
#pragma unroll
  for (int i = 0; i < COUNT; ++i) visit(i);
}

template <class T, int SIZE>
struct Square {
  using Real = RealOf<T>;
  Column<T, SIZE> columns[SIZE];

  INLINE Column<T, SIZE>& operator[](int j) { return columns[j]; }

  // visit(entry, row, column)
  template <class Visit>
  INLINE void for_each(Visit visit) {
    repeat<SIZE * SIZE>([&](int i) { visit(columns[i % SIZE][i / SIZE], i / SIZE, i % SIZE); });
  }
  // visit(i, j) for i < j.
  template <class Visit>
  static INLINE void for_pairs(Visit visit) {
    repeat<SIZE * SIZE>([&](int index) {
      if (index / SIZE < index % SIZE) visit(index / SIZE, index % SIZE);
    });
  }

  // The R^H of modified Gram-Schmidt with pivoting.
  INLINE Square preconditioned() const {
    Square rest = *this, adjoint;
    repeat<SIZE>([&](int k) {
      Column<T, SIZE> longest = rest[0];
      Real largest = longest.squares();
      int pivot = 0;
      repeat<SIZE>([&](int j) {
        const bool is_longer = j > 0 && rest[j].squares() > largest;
        longest.take_if(is_longer, rest[j]);
        if (is_longer) largest = rest[j].squares(), pivot = j;
      });
      const Real inverse = largest > squares_floor<Real>() ? inverse_sqrt(largest) : 0;
      repeat<SIZE>([&](int j) {
        const T r = inverse * longest.dot(rest[j]);
        adjoint[k][j] = conj(r);
        rest[j].add(j == pivot ? T(-1) : -inverse * r, longest);
      });
    });
    return adjoint;
  }

  // Returns whether it converged.
  INLINE bool orthogonalize(Real (&squares)[SIZE]) {
    bool busy = true;
#pragma unroll 1
    for (int sweep = 0;; ++sweep) {
      repeat<SIZE>([&](int j) { squares[j] = columns[j].squares(); });
      if (sweep == COLUMN_SWEEPS || !busy) return !busy;
      busy = false;
      for_pairs([&](int x, int y) {
        const Shears<T> shears(squares[x], squares[y], columns[x].dot(columns[y]), true,
                               Traits<T>::EPS / SIZE);
        repeat<SIZE>([&](int i) { shears.apply(columns[x][i], columns[y][i]); });
        squares[x] += shears.gain, squares[y] -= shears.gain;
        busy |= shears.disturbs;
      });
    }
  }

  INLINE void sort(Real (&squares)[SIZE]) {
    for_pairs([&](int x, int y) {
      const bool swaps = squares[y] > squares[x];
      const Column<T, SIZE> first = columns[x];
      columns[x].take_if(swaps, columns[y]), columns[y].take_if(swaps, first);
      const Real smaller = min(squares[x], squares[y]);
      squares[x] = max(squares[x], squares[y]), squares[y] = smaller;
    });
  }

  // The Q of a Householder QR, with the signs that make R's diagonal positive. The columns become
  // the reflectors.
  INLINE Square orthonormalized() {
    Square q;
    T weights[SIZE];
    q.for_each([](T& entry, int, int) { entry = 0; });
    repeat<SIZE>([&](int k) {
      const Reflector<T> h(columns[k][k], columns[k].squares(k + 1));
      columns[k][k] = columns[k][k] - T(h.beta), weights[k] = -h.weight_without_scale();
      q[k][k] = h.beta < 0 ? -1 : 1;
      repeat<SIZE>([&](int j) {
        if (j > k) columns[j].add(conj(weights[k]) * columns[k].dot(columns[j], k), columns[k], k);
      });
    });
    repeat<SIZE * SIZE>([&](int index) {
      const int k = SIZE - 1 - index / SIZE, j = index % SIZE;
      if (j >= k && (IS_COMPLEX<T> || k < SIZE - 1))
        q[j].add(weights[k] * columns[k].dot(q[j], k), columns[k], k);
    });
    return q;
  }
};

// The results of a block's matrices are neighbours in memory, so they leave through shared memory,
// in whole lines. An entry of padding after each 32 spreads the threads over the banks.
template <class T, int SIZE>
struct Staging {
  T entries[SVD_THREADS * SIZE * SIZE * 33 / 32];

  INLINE T& at(unsigned i) { return entries[i + i / 32]; }

  // Of the vectors from `skipped` on. `out` is that of the block's first matrix.
  INLINE void store(Square<T, SIZE>& vectors, int skipped, VectorsOut<T> out, int matrices) {
    const int area = out.length * out.count, first = threadIdx.x * area - skipped * out.across;
    vectors.for_each([&](T entry, int i, int j) {
      if (i < out.length && j >= skipped && j < skipped + out.count)
        at(first + i * out.down + j * out.across) = entry;
    });
    __syncthreads();
    repeat<SIZE * SIZE>([&](int round) {
      const int i = round * SVD_THREADS + threadIdx.x;
      if (i < matrices * area) out.data[i] = at(i);
    });
  }
};

template <class T, int SIZE>
__global__ void __launch_bounds__(SVD_THREADS) svd_in_lane(SvdCall<T> call) {
  using Real = RealOf<T>;
  const Offset first = Offset(blockIdx.x) * SVD_THREADS;
  const Offset matrix = min(first + threadIdx.x, call.batch - 1);
  const int m = call.m, n = call.n, skipped = call.skipped, k = call.k;

  Square<T, SIZE> a;
  Magnitude<T> largest = 0;
  a.for_each([&](T& entry, int i, int j) {
    entry = i < m && j < n ? call.a(matrix, i, j) : T(0);
    largest = max(largest, magnitude(entry));
  });
  const Scaling<T> scaled(largest, Traits<T>::REDUCTION_EXPONENT);
  a.for_each([&](T& entry, int, int) { entry = scaled(entry); });

  Square<T, SIZE> work = a.preconditioned();
  Real s[SIZE];
  const bool converged = work.orthogonalize(s);
  work.sort(s);
  largest = 0;
  repeat<SIZE>([&](int j) {
    s[j] = times_power_of_two(sqrt(s[j]), scaled.exponent);
    if (j == skipped) largest = magnitude(s[j]);
  });
  const int status = status_of<T>(scaled.finite, converged, largest);
  if (first + threadIdx.x < call.batch) {
    call.out.info[matrix] = status;
    repeat<SIZE>([&](int j) {
      if (j >= skipped && j < skipped + k)
        call.out.s[matrix * k + (j - skipped)] = status ? not_a_number<Real>() : s[j];
    });
  }
  if (!call.out.u) return;

  Square<T, SIZE> v = work.orthonormalized();
  repeat<SIZE>([&](int j) {
    work[j] = {};
    repeat<SIZE>([&](int i) { work[j].add(v[j][i], a[i]); });
  });
  Square<T, SIZE> u = work.orthonormalized();
  repeat<SIZE>([&](int j) {
    const bool of_u = call.wide;
    Orientation<T> orientation(of_u ? u[j][0] : v[j][0]);
    if (status) orientation.factor = not_a_number<T>();
    repeat<SIZE>([&](int i) {
      u[j][i] = orientation(u[j][i], i == 0 && of_u && !status);
      v[j][i] = conj(orientation(v[j][i], i == 0 && !of_u && !status));
    });
  });
  auto& staging = static_shared<Staging<T, SIZE>[2]>();
  const int matrices = min(call.batch - first, Offset(SVD_THREADS));
  staging[0].store(u, skipped, call.u(first), matrices);
  staging[1].store(v, skipped, call.v(first), matrices);
}
