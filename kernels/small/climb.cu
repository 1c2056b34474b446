// Everything after the leaves, for many matrices of at most SIZE rows. A block takes one matrix
// from its solved leaves through all merges, applies the reflectors, and stores the finished
// eigenpairs. So no level of the tree passes through memory. SHARING blocks fit a multiprocessor.
#include "scaling/finish.cuh"
#include "small/tree.cuh"
#include "small/vectors.cuh"

// What `solve_leaves` has left, for leaves of `leaf` rows.
template <class Real>
struct SolvedLeaves {
  Torn<Real> torn;
  Spectrum<Real> spectra;
  const Real* v;
  Offset leaf;
};

// What leads back from the tridiagonal matrices to the input.
template <class T>
struct WayBack {
  const T *reflectors, *tau;  // row k of the first is v^H
  const int* rows;            // of the sort, or null
  const int *exponent, *info;
  Offset n, upside_down;
};

// The reflectors of one matrix by the tree's places, each from the stripe in which it starts.
template <class T, class Tree>
struct PackedReflectors {
  using Held = typename Tree::Held;
  static constexpr int SIZE = 2 * Tree::HALF, STRIPE = Held::STRIPE;

  alignas(16) T entries[SIZE * (SIZE + STRIPE) / 2];
  T tau[SIZE];

  // Where the entry for place 0 would be.
  INLINE T* reflector(unsigned place) {
    const int stripe = place / STRIPE, skipped = stripe * STRIPE;
    return entries + place * (SIZE - skipped) + skipped * (skipped + STRIPE) / 2 - skipped;
  }

  // A thread keeps to one Item of the reflectors, and the threads of an Item take turns at them.
  template <class Item, int THREADS>
  INLINE void fetch_by(const T* reflectors, int n, int leaf) {
    constexpr int LENGTH = sizeof(Item) / sizeof(T), ACROSS = SIZE / LENGTH,
                  DOWN = THREADS / ACROSS;
    const unsigned j = threadIdx.x % ACROSS * LENGTH, top = threadIdx.x / ACROSS;
    const int column = Tree::row_at(j, leaf), end = top < DOWN ? (j / STRIPE + 1) * STRIPE : 0;
#pragma unroll 4
    for (int place = top; place < end; place += DOWN) {
      const int k = Tree::row_at(place, leaf);
      start_copy_if(k < n - 1 && column < n, reinterpret_cast<Item*>(reflector(place) + j),
                    reinterpret_cast<const Item*>(reflectors + k * n + column));
    }
  }

  template <int THREADS>
  INLINE void fetch(const T* reflectors, const T* own_tau, int n, int leaf) {
    if ((Word(reflectors) | (n | leaf) * sizeof(T)) % 16 == 0)
      fetch_by<Vector<T>, THREADS>(reflectors, n, leaf);
    else
      fetch_by<T, THREADS>(reflectors, n, leaf);
    if (const int k = Tree::row_at(threadIdx.x, leaf); threadIdx.x < SIZE && k < n - 1)
      start_copy(tau + threadIdx.x, own_tau + k);
  }

  template <int FIRST = Held::STRIPES - 1>
  INLINE void apply(Held& held, int n, int leaf) {
#pragma unroll 1
    for (int place = (FIRST + 1) * STRIPE - 1; place >= FIRST * STRIPE; --place)
      if (Tree::row_at(place, leaf) < n - 1)
        held.template reflect<FIRST>(
            reflector(FIRST * STRIPE) + (place - FIRST * STRIPE) * (SIZE - FIRST * STRIPE),
            tau[place]);
    if constexpr (FIRST > 0) apply<FIRST - 1>(held, n, leaf);
  }
};

// A whole matrix: its tree, the back-transformation, and the stages `restore_rows` and `finish`.
template <class T, int SIZE, int LEAF, int THREADS, int LANES, int COLUMNS, int SHARING,
          int SHARED_BYTES>
__global__ void __launch_bounds__(THREADS, SHARING)
    climb_and_transform(SolvedLeaves<RealOf<T>> leaves, MergeOptions options, WayBack<T> back,
                        Solution<T> out) {
  using Tree = BlockTree<T, SIZE, LEAF, THREADS, LANES, COLUMNS>;
  struct Shared {
    union {
      struct {
        Tree tree;
        typename Tree::Level level;
      } climbing;
      PackedReflectors<T, Tree> reflectors;
    };
    int rows[SIZE];  // of the result, by place
  };
  auto& shared = *dynamic_shared<Shared>();
  static_assert(sizeof shared <= SHARED_BYTES);
  const Offset matrix = blockIdx.x;
  const int n = back.n, leaf = leaves.leaf;
  if (threadIdx.x < SIZE) {
    const int sorted = Tree::row_at(threadIdx.x, leaf);
    const int row = back.rows && sorted < n ? back.rows[matrix * n + sorted] : sorted;
    shared.rows[threadIdx.x] = back.upside_down && row < n ? n - 1 - row : row;
  }

  typename Tree::Held held;
  auto& [tree, level] = shared.climbing;
  const Offset first = matrix * Tree::LEAVES;
  tree.fetch_leaves(leaves.spectra.at(first, leaf), leaves.v + first * leaf * leaf, leaf);
  finish_copies();
  __syncthreads();
  tree.climb(level, leaves.torn.e + first * leaf, leaves.torn.tilt + first, leaf, options, true);
  tree.multiply_root(level, leaf, held);
  const int status = out.store_eigenvalues(
      matrix, n, tree.w, back.exponent[matrix] + leaves.torn.exponent[matrix],
      back.info[matrix] == SOLVED && leaves.torn.info[matrix] == SOLVED, tree.converged[1]);
  __syncthreads();
  shared.reflectors.template fetch<THREADS>(back.reflectors + matrix * n * n, back.tau + matrix * n,
                                            n, leaf);
  finish_copies();
  __syncthreads();
  shared.reflectors.apply(held, n, leaf);
  store_vectors<Tree>(
      held, n, status != SOLVED, [&](int place) { return shared.rows[place]; },
      out.v + matrix * n * n);
}
