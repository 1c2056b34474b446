// The whole eigensolver in one launch, by QL, for matrices of at most SIZE <= 32 rows
// (LAPACK: syev). It needs no workspace.
//
// A block is one warp. A group of LANES lanes takes a matrix, and lane l holds the rows l,
// l + LANES, ... in registers. The group scales the matrix, sorts its rows by size, reduces it to
// tridiagonal form, forms Q, and lets QL rotate Q's columns. stedc/small.py is the twin.
#include "common/views.cuh"
#include "scaling/finish.cuh"
#include "scaling/orient.cuh"
#include "scaling/powers.cuh"
#include "scaling/sort.cuh"
#include "tree/jacobi.cuh"
#include "tridiag/householder.cuh"

template <class T, int SIZE, int LANES>
struct SmallShared {
  SmallTridiagonal<RealOf<T>, SIZE, LANES> t;
  Update<T> update[SIZE];  // this and x count from the head's row, and wrap around
  T x[SIZE], tau[SIZE];    // at the end, x holds the factors that orient the eigenvectors
  T tile[SIZE][SIZE | 1];  // in turn: the input, the reflectors by rows, the result
  unsigned char places[SIZE];
};

template <class T, int SIZE, int LANES>
struct SmallMatrix {
  using Real = RealOf<T>;
  using Rows = VectorRows<T, SIZE, LANES>;
  using Size = RowSize<T, Traits<T>::TOP_EXPONENT>;
  static constexpr int OWN = Rows::OWN, RUN = SIZE > 4 ? 4 : SIZE;  // columns skipped at a time

  SmallShared<T, SIZE, LANES>& shared;
  const int n;
  const bool exists;  // the batch may end inside the warp
  T a[OWN][SIZE];     // moves left with each step, since registers cannot be indexed
  bool is_sorted;     // whether `shared.places` holds the place of each row, until Q is formed

  static INLINE int own(int m) { return Rows::own(m); }
  static INLINE int wrapped(int i) { return i < 0 ? i + SIZE : i; }

  INLINE Scaling<T> load(Triangle<T> input, bool sorts) {
    Magnitude<T> largest = 0, of_rows[OWN] = {};
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      // own(m) if that is a row. Its known range lets the compiler decide most tests of it.
      const int i = min(m * LANES + lane_index() % LANES, SIZE - 1);
      const unsigned stored =
          opaque(input.lower ? ~(~1u << i) : ~0u << i);  // a bit for each column
      const unsigned inside = exists && own(m) < n ? ALL_LANES >> (32 - n) : 0;
#pragma unroll
      for (int j = 0; j < SIZE; ++j) {
        const T entry = stored >> j & 1 ? shared.tile[i][j] : conj_no_ftz(shared.tile[j][i]);
        a[m][j] = inside >> j & 1 ? input.entry(entry, i, j) : T(0);
        of_rows[m] = max(of_rows[m], magnitude(a[m][j]));
      }
      largest = max(largest, of_rows[m]);
    }
    const Scaling<T> scaled(group_max<LANES>(largest), Traits<T>::TOP_EXPONENT);
#pragma unroll
    for (int m = 0; m < OWN; ++m)
#pragma unroll
      for (int j = 0; j < SIZE; ++j) a[m][j] = scaled(a[m][j]);
    bool any_small = false;
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const T diagonal = real(shared.tile[min(own(m), n - 1)][min(own(m), n - 1)]);
      const Size size = {magnitude(scaled(diagonal)),
                         magnitude(scaled(bit_cast<Real>(of_rows[m])))};
      any_small |= exists && own(m) < n && !size.is_large();
    }
    is_sorted = sorts && __any_sync(ALL_LANES, any_small);
    if (__builtin_expect(is_sorted, false)) sort();
    return scaled;
  }

  // By way of the tile, so that this rare work does not add to the registers that the kernel needs.
  INLINE void sort() {
    auto* const keys = reinterpret_cast<Magnitude<T>*>(shared.x);
    auto* const rows = reinterpret_cast<unsigned char*>(shared.tau);
    __syncwarp();
#pragma unroll
    for (int m = 0; m < OWN; ++m)
#pragma unroll
      for (int j = 0; j < SIZE; ++j)
        if (Rows::has_row(m)) shared.tile[own(m)][j] = a[m][j];
#pragma unroll 1
    for (int i = own(0); i < n; i += LANES) {
      Size size = {magnitude(shared.tile[i][i])};
      for (int j = 0; j < n; ++j) size.add(shared.tile[i][j]);
      keys[i] = i == 0 && magnitude(shared.tile[0][n - 1]) == 0 ? KEEPS_ORDER<T> : size.key();
    }
    __syncwarp();
#pragma unroll 1
    for (int i = own(0); i < SIZE; i += LANES) {
      shared.places[i] = i < n ? sorted_place<T>(i, n, keys) : i;
      rows[shared.places[i]] = i;
    }
    __syncwarp();
#pragma unroll
    for (int j = 0; j < SIZE; ++j)
#pragma unroll
      for (int m = 0; m < OWN; ++m)
        a[m][j] = Rows::has_row(m) ? shared.tile[rows[own(m)]][rows[j]] : T(0);
    __syncwarp();
  }

  // y = A x, for the rows of this lane.
  INLINE void multiply(int head, Products<T>* products) const {
#pragma unroll
    for (int m = 0; m < OWN; ++m) products[m] = {0, a[m][1]};
#pragma unroll
    for (int j = 1; j < SIZE - 1; ++j) {
      if (j % RUN == 0 && head + j >= n) break;
#pragma unroll
      for (int m = 0; m < OWN; ++m) products[m].y = fma(a[m][j + 1], shared.x[j], products[m].y);
    }
  }

  INLINE void apply(int head, const Update<T>* updates) {
#pragma unroll
    for (int j = 0; j < SIZE - 1; ++j) {
      if (j % RUN == 0 && head + j >= n) break;
      const Update<T> of_column = shared.update[j];
#pragma unroll
      for (int m = 0; m < OWN; ++m) a[m][j] = updates[m].applied(a[m][j + 1], of_column);
    }
  }

  // Shows the column from the head down to the whole group. Returns its squares below the head.
  // A faint neighbour makes the whole warp call this twice, and both calls must round alike.
  INLINE Real share_column(int head) {
    Real xx = 0;
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      if (Rows::has_row(m)) shared.x[wrapped(own(m) - head)] = own(m) >= head ? a[m][0] : T(0);
      if (own(m) > head) xx = add_square(a[m][0], xx);
    }
    __syncwarp();
    return group_sum<LANES>(xx);
  }

  // A faint column is boosted first, so that neither its squares nor its products underflow.
  INLINE Reflector<T> make_reflector(int head) {
    constexpr int BOOST = Traits<T>::BOOST_EXPONENT;
    Real xx = share_column(head);
    const bool faint = exists && xx + inner(shared.x[0], shared.x[0]) < Real(FAINT);
    if (__any_sync(ALL_LANES, faint)) {
#pragma unroll
      for (int m = 0; m < OWN; ++m)
        if (faint && own(m) >= head) a[m][0] = power_of_two<Real>(BOOST) * a[m][0];
      __syncwarp();
      xx = share_column(head);
    }
    Reflector<T> h(shared.x[0], xx, faint ? Traits<T>::NEGLIGIBLE : 0);
    if (faint) h.beta *= power_of_two<Real>(-BOOST);
    return h;
  }

  INLINE void reduce_column(int k) {
    const int head = k + 1;
    const Reflector<T> h = make_reflector(head);
    Products<T> products[OWN];
    multiply(head, products);

    T v[OWN];
    Real vav = 0;
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      v[m] = own(m) > head ? h.scale * a[m][0] : T(own(m) == head);
      vav += inner(v[m], h.times_v(products[m]));
      if (own(m) == k) shared.t.set(k, real(a[m][0]), h.beta), shared.tau[k] = h.tau;
    }
    vav = group_sum<LANES>(vav);
    Update<T> updates[OWN];
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      updates[m] = own(m) >= head ? h.update(v[m], h.times_v(products[m]), vav) : Update<T>{0, 0};
      if (!Rows::has_row(m)) continue;
      shared.update[wrapped(own(m) - head)] = updates[m];
      shared.tile[k][own(m)] = v[m];
    }
    __syncwarp();
    apply(head, updates);
  }

  INLINE void reduce() {
#pragma unroll 1
    for (int k = 0; k < n - 1; ++k) reduce_column(k);
#pragma unroll
    for (int m = 0; m < OWN; ++m)
      if (own(m) == n - 1) shared.t.set(n - 1, real(a[m][0]), 0);
  }

  // Q = H_0 H_1 ..., by rows, which need nothing of each other.
  INLINE void form_q(Rows& q, bool upside_down) const {
    q.set_permutation([&](int i) {
      const int row = upside_down ? n - 1 - i : i;
      return is_sorted && i < n ? shared.places[row] : row;
    });
#pragma unroll 1
    for (int k = 0; k < n - 1; ++k) {
      T dots[OWN] = {};
      for_live_columns(k, [&](int m, int j, T v) { dots[m] = fma(q.z[m][j], v, dots[m]); });
#pragma unroll
      for (T& dot : dots) dot = -shared.tau[k] * dot;
      for_live_columns(k, [&](int m, int j, T v) { q.z[m][j] = fma(dots[m], conj(v), q.z[m][j]); });
    }
  }

  template <class Visit>
  INLINE void for_live_columns(int k, Visit visit) const {
#pragma unroll
    for (int run = 0; run < SIZE; run += RUN) {
      if (run + RUN <= k + 1 || run >= n) continue;
#pragma unroll
      for (int j = run; j < run + RUN && j < SIZE; ++j) {
        const T v = shared.tile[k][j];
#pragma unroll
        for (int m = 0; m < OWN; ++m) visit(m, j, v);
      }
    }
  }
};

// Stores the k eigenpairs from index `lowest` on. FULL promises that n is SIZE, which spares the
// smallest matrices their bounds checks.
template <class T, int SIZE, int LANES, bool VECTORS, bool FULL>
__global__ void __launch_bounds__(32)
    solve_in_warp(Triangle<T> input, Offset batch, int n, int lowest, int k, int upside_down,
                  int sorts, Solution<T> out) {
  using Real = RealOf<T>;
  using Lanes = LaneGroup<LANES>;
  if (FULL) n = SIZE;
  constexpr int GROUPS = Lanes::COUNT;
  auto& all = static_shared<OddSized<SmallShared<T, SIZE, LANES>>[GROUPS]>();
  auto& shared = all[Lanes::index()].group;
  const Offset first = Offset(blockIdx.x) * GROUPS, matrix = first + Lanes::index();
  const int groups = min(batch - first, Offset(GROUPS)), lane = Lanes::rank();

  for_each_entry<SIZE>(groups, n, [&](int group, int row, int column) {
    if (input.holds(row, column))
      start_copy(&all[group].group.tile[row][column], &input.stored(first + group, row, column));
  });
  finish_copies();
  __syncwarp();
  SmallMatrix<T, SIZE, LANES> self = {shared, n, matrix < batch};
  const Scaling<T> scaled = self.load(input, sorts);
  self.reduce();

  VectorRows<T, SIZE, LANES> q;
  if (VECTORS) self.form_q(q, upside_down);
  const unsigned coupled = shared.t.start(n, shared.places, upside_down);
  if (VECTORS) q.store(shared.tile, shared.places, n);
  const bool converged = diagonalize<VECTORS>(shared.t, n, coupled, shared.tile, q);

  const auto eigenvalue = [&](int i) {
    return times_power_of_two(shared.t.eigenvalue(i), scaled.exponent);
  };
  Magnitude<T> largest = 0;
  for (int i = lane; i < n; i += LANES) {
    const int place = shared.t.rank(i, n) - lowest;
    shared.places[i] = place < 0 ? k : place;  // column k and those after it are not returned
    if (shared.places[i] < k) largest = max(largest, magnitude(eigenvalue(i)));
  }
  const int status = status_of<T>(scaled.finite, converged, group_max<LANES>(largest));
  if (matrix < batch) {
    if (lane == 0) out.info[matrix] = status;
    for (int i = lane; i < n; i += LANES)
      if (shared.places[i] < k)
        out.w[matrix * k + shared.places[i]] = status ? not_a_number<Real>() : eigenvalue(i);
  }
  if (!VECTORS) return;

  __syncwarp();
  q.store(shared.tile, shared.places, n);
  __syncwarp();
  for (int j = lane; j < k; j += LANES) {
    const Orientation<T> orientation(shared.tile[0][j]);
    shared.x[j] = status ? not_a_number<T>() : orientation.factor;
    shared.tile[0][j] = status ? not_a_number<T>() : T(orientation.first_entry);
  }
  __syncwarp();
  T* const v = out.v + first * n * k;
  for_each_entry<SIZE>(groups, n, [&](int group, int row, int column) {
    if (column >= k) return;
    const auto& own = all[group].group;
    const T entry = own.tile[row][column];
    v[(group * n + row) * k + column] = row ? fma(own.x[column], entry, T(0)) : entry;
  });
}
