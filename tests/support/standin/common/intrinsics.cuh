// Plain C++ twins of kernels/common/intrinsics.cuh, which this file hides.
#pragma once

using Word = unsigned long long;

template <class Storage>
Storage& static_shared() {
  static_assert(sizeof(Storage) <= 48 << 10);
  return *reinterpret_cast<Storage*>(fiber->block->shared);
}

template <class Item>
Item* dynamic_shared(int count = 1) {
  if (count * sizeof(Item) > size_t(launched.shared_bytes)) fail(SHARED_TOO_SMALL);
  return reinterpret_cast<Item*>(fiber->block->shared);
}

// The hardware's float64 estimates read and write only the upper 32 bits.
inline double upper_half(double x) { return reinterpret<double>(reinterpret<Word>(x) >> 32 << 32); }
inline float estimate_reciprocal(float x) { return 1 / x; }
inline double estimate_reciprocal(double x) { return upper_half(1 / upper_half(x)); }
inline float estimate_inverse_sqrt(float x) { return 1 / sqrt(x); }
inline double estimate_inverse_sqrt(double x) { return upper_half(1 / sqrt(upper_half(x))); }

template <class Real>
Real fma_no_ftz(Real a, Real b, Real c) {
  const unsigned control = __builtin_ia32_stmxcsr();
  volatile Real factor = a;
  __builtin_ia32_ldmxcsr(control & ~0x8040);
  volatile Real result = fma(factor, b, c);
  __builtin_ia32_ldmxcsr(control);
  return result;
}
template <class Real>
Real multiply_no_ftz(Real a, Real b) {
  return fma_no_ftz(a, b, Real(-0.0));
}

// The destination is spoilt at once, and the copy lands only in finish_copies.
template <class T>
void start_copy(T* shared, const T* global) {
  defer_copy(shared, global, sizeof(T));
}

template <int WORDS>
void load_relaxed(Word* words, const Word* global) {
  memcpy(words, global, WORDS * sizeof(Word));
}
template <int WORDS>
void store_relaxed(Word* global, const Word* words) {
  memcpy(global, words, WORDS * sizeof(Word));
}
// The other blocks act on the news first, which shows a store that was yet to come.
inline void increment_release(unsigned* counter) { ++*counter, rest_block(); }
inline unsigned load_acquire(const unsigned* counter) { return *counter; }
inline void keep_waiting() { poll_again(); }

inline void multiply_add_16x8x8(double (&c)[4], const double (&a)[4], const double (&b)[2]) {
  const int g = fiber->index % 32 / 4, t = fiber->index % 4;
  for (int half = 0; half < 2; ++half) {
    double right[32];
    memcpy(right, show_to_warp(b[half]), sizeof right);
    for (int row = 0; row < 2; ++row) {
      const Word* left = show_to_warp(a[2 * half + row]);
      for (int k = 0; k < 4; ++k)
        for (int j = 0; j < 2; ++j)
          c[2 * row + j] += reinterpret<double>(left[4 * g + k]) * right[4 * (2 * t + j) + k];
    }
  }
}

inline void sync_cluster() { arrive_and_wait(gang_barrier), fiber->storing = false; }

struct Mbarrier {
  int pending_bytes;
  short armed;
  char phase, dead;  // fresh memory is dead too

  void initialize() { *this = {}; }
  void retire() { dead = true; }
  void expect(int bytes) { armed = true, count(bytes); }
  void wait(int parity) {
    while (phase == parity) poll_again();
  }
  void count(int bytes) {
    if (dead) fail(DEAD_MBARRIER);
    pending_bytes += bytes;
    if (armed && pending_bytes == 0) armed = false, phase ^= 1;
  }
};

template <class T>
T* in_block(int rank, T* shared) {
  return reinterpret_cast<T*>(gang[rank].shared +
                              (reinterpret_cast<char*>(shared) - fiber->block->shared));
}

template <int WORDS>
void store_remote(int rank, void* shared, const Word* words, Mbarrier& mbarrier) {
  fiber->storing = true;
  memcpy(in_block(rank, static_cast<char*>(shared)), words, WORDS * sizeof(Word));
  in_block(rank, &mbarrier)->count(-WORDS * int(sizeof(Word)));
}
