// Factors the BANDWIDTH rows right of a diagonal block as L Q, by reflectors (LAPACK: gelq2).
//
// Each block keeps a run of the columns. A reflector needs every row's product with one row, summed
// over the blocks: one warp collects each row's parts, and posts the sum for all to read. The
// products with earlier reflectors come out of the same sums, and are the Gram matrix for larft.
#include "common/collectives.cuh"
#include "common/mailboxes.cuh"
#include "tridiag/householder.cuh"
#include "tridiag/two_stage/band.cuh"

constexpr int THREADS = 512, WARPS = THREADS / 32, OWN = BANDWIDTH / WARPS, MOST_BLOCKS = 160;

template <class T>
struct PanelMailboxes {
  using ProductsMailbox = Mailbox<T, Products<T>>;
  ProductsMailbox parts[BANDWIDTH][MOST_BLOCKS], sums[BANDWIDTH];
};

constexpr int MAILBOX_ENTRIES = 2 * BANDWIDTH * (MOST_BLOCKS + 1);
static_assert(sizeof(PanelMailboxes<float>) == MAILBOX_ENTRIES * sizeof(float));

// The sums, and that many columns of the panel.
INLINE constexpr int shared_entries(int columns) { return BANDWIDTH * (2 + columns); }

template <class T>
struct PanelRun {
  using ProductsMailbox = typename PanelMailboxes<T>::ProductsMailbox;

  T* entries;  // [BANDWIDTH][stride], in shared memory if they fit
  Offset stride;
  int first, width;  // the block's columns of the panel
  Products<T>* sums;
  PanelMailboxes<T>& mail;

  static INLINE int own(int m) { return m * WARPS + warp_index(); }
  INLINE T& at(int row, int c) const { return entries[row * stride + c]; }

  // Entry c of v^H for reflector r, once its row has been scaled.
  INLINE T reflector(int r, int c) const { return first + c > r ? at(r, c) : T(first + c == r); }

  // Applies reflector r to the rows after the next, and posts the products for reflector r + 1.
  INLINE void apply_and_post(int r, const T* factors) {
    T dots[OWN] = {};
#pragma unroll 2
    for (int c = lane_index(); c < width; c += 32) {
      const T h = r < 0 ? T(0) : reflector(r, c);
      const T x = first + c > r + 1 ? conj(at(r + 1, c)) : T(0);
      T values[OWN];
#pragma unroll
      for (int m = 0; m < OWN; ++m) values[m] = at(own(m), c);
#pragma unroll
      for (int m = 0; m < OWN; ++m) {
        if (own(m) > r + 1) at(own(m), c) = values[m] = fma(-factors[m], h, values[m]);
        dots[m] = fma(values[m], x, dots[m]);
      }
    }
    __syncwarp();
    group_sums<32, OWN>(dots, [&](int m, T dot) {
      mail.parts[own(m)][blockIdx.x].post({dot, first == 0 ? at(own(m), r + 1) : T(0)}, r + 1);
    });
  }

  INLINE void collect(int r) {
    constexpr int EACH = MOST_BLOCKS / 32;
    const int blocks = gridDim.x;
    for (int row = warp_index() * blocks + blockIdx.x; row < BANDWIDTH; row += WARPS * blocks) {
      Products<T> parts[EACH];
      const auto sender = [&](int m) { return m * 32 + lane_index(); };
      ProductsMailbox::template await_all<EACH>(
          [&](int m) { return &mail.parts[row][min(sender(m), blocks - 1)]; }, r, parts);
      T y = 0;
#pragma unroll
      for (int m = 0; m < EACH; ++m) y = sender(m) < blocks ? y + parts[m].y : y;
      y = group_sum<32>(y);
      if (lane_index() == 0) mail.sums[row].post({y, parts[0].c}, r);
    }
    const int row = threadIdx.x - (THREADS - BANDWIDTH);  // these warps collect least
    if (row >= 0) sums[row] = mail.sums[row].await(r);
    __syncthreads();
  }

  INLINE void factor(int count, T* gram, T* tau) {
    T factors[OWN] = {};
    for (int r = 0; r < count; ++r) {
      apply_and_post(r - 1, factors);
      collect(r);
      const Reflector<T> h(conj(sums[r].c), real(sums[r].y));
#pragma unroll
      for (int m = 0; m < OWN; ++m) factors[m] = h.tau * h.times_v(sums[own(m)]);
      const T next_factor = h.tau * h.times_v(sums[min(r + 1, BANDWIDTH - 1)]);
      for (int c = threadIdx.x; c < width; c += THREADS) {
        if (first + c < r) continue;
        const T entry = first + c == r ? T(1) : conj(h.scale) * at(r, c);
        at(r, c) = first + c == r ? T(h.beta) : entry;
        if (r + 1 < BANDWIDTH) at(r + 1, c) = fma(-next_factor, entry, at(r + 1, c));
      }
      if (blockIdx.x == gridDim.x - 1 && threadIdx.x <= r) {
        gram[threadIdx.x * BANDWIDTH + r] = h.times_v(sums[threadIdx.x]);
        if (threadIdx.x == r) tau[r] = h.tau;
      }
      __syncthreads();
    }
    // A panel of fewer columns than rows: the last reflector is a single entry.
    for (int m = 0; m < OWN; ++m)
      if (own(m) > count && lane_index() == 0)
        at(own(m), count - 1) = at(own(m), count - 1) - factors[m];
    __syncthreads();
  }
};

// `panel` has `columns` columns, `run` of them to a block. It is left as LAPACK would leave it. V^H
// goes in full to `v` and to `v_again`. All three have rows of n entries.
template <class T>
INLINE void factor_matrix(T* panel, Offset n, int columns, int run, int on_chip, T* v, T* v_again,
                          T* gram, T* tau, PanelMailboxes<T>* mail) {
  auto* sums = dynamic_shared<Products<T>>(shared_entries(on_chip * run) / 2);
  const int first = blockIdx.x * run, width = min(run, columns - first),
            count = min(BANDWIDTH, columns);
  panel += first, v += first, v_again += first;
  PanelRun<T> self = {on_chip ? reinterpret_cast<T*>(sums + BANDWIDTH) : panel,
                      on_chip ? run : n,
                      first,
                      width,
                      sums,
                      *mail};
  for (int c = lane_index(); c < width && on_chip; c += 32)
#pragma unroll
    for (int m = 0; m < OWN; ++m) self.at(self.own(m), c) = panel[self.own(m) * n + c];
  __syncthreads();
  self.factor(count, gram, tau);
  for (int c = lane_index(); c < width; c += 32)
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const int r = self.own(m);
      v[r * n + c] = v_again[r * n + c] = self.reflector(r, c);
      panel[r * n + c] = self.at(r, c);
    }
}

// All blocks must be resident, so they take one matrix after another. Each has its own mailboxes,
// and the strides count entries between matrices.
template <class T>
__global__ void __launch_bounds__(THREADS, 1)
    factor_panel(int batch, T* panel, Offset panel_stride, Offset n, int columns, int run,
                 int on_chip, T* v, T* v_again, Offset v_stride, T* gram, T* tau, Offset tau_stride,
                 PanelMailboxes<T>* mail) {
  for (int matrix = 0; matrix < batch; ++matrix) {
    factor_matrix(panel + matrix * panel_stride, n, columns, run, on_chip, v + matrix * v_stride,
                  v_again + matrix * v_stride, gram + matrix * BANDWIDTH * BANDWIDTH,
                  tau + matrix * tau_stride, mail + matrix);
  }
}
