// Everything that is not plain CUDA C++. The tests' stand-in has a twin of each.
#pragma once

using Word = unsigned long long;

// A kernel takes all of its shared memory through one of these two.
template <class Storage>
__device__ __forceinline__ Storage& static_shared() {
  __shared__ Storage storage;
  return storage;
}

template <class Item>
__device__ __forceinline__ Item* dynamic_shared(int count = 1) {
  extern __shared__ __align__(16) char dynamic_bytes[];
  return reinterpret_cast<Item*>(dynamic_bytes);
}

// One instruction each: good to an ulp or two in float32, and to 20 bits in float64.
__device__ __forceinline__ float estimate_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __forceinline__ double estimate_reciprocal(double x) {
  asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(x));
  return x;
}
__device__ __forceinline__ float estimate_inverse_sqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __forceinline__ double estimate_inverse_sqrt(double x) {
  asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(x));
  return x;
}

// a * b and a * b + c with subnormals, which CuPy's -ftz=true would flush in float32.
__device__ __forceinline__ float multiply_no_ftz(float a, float b) {
  asm("mul.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
__device__ __forceinline__ double multiply_no_ftz(double a, double b) { return __dmul_rn(a, b); }
__device__ __forceinline__ float fma_no_ftz(float a, float b, float c) {
  asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(c) : "f"(a), "f"(b));
  return c;
}
__device__ __forceinline__ double fma_no_ftz(double a, double b, double c) { return fma(a, b, c); }

__device__ __forceinline__ unsigned shared_address(const void* shared) {
  return __cvta_generic_to_shared(shared);
}

// Copies that pass by the registers. A thread's own have landed after finish_copies.
template <class T>
__device__ __forceinline__ void start_copy(T* shared, const T* global) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(shared)),
               "l"(global), "n"(sizeof(T))
               : "memory");
}
__device__ __forceinline__ void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Global memory as other blocks see it. Each word arrives whole, in no particular order.
template <int WORDS>
__device__ __forceinline__ void load_relaxed(Word* words, const Word* global) {
  if constexpr (WORDS == 1) {
    asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(*words) : "l"(global) : "memory");
  } else {
#pragma unroll
    for (int i = 0; i < WORDS; i += 2)
      asm volatile("ld.relaxed.gpu.global.v2.b64 {%0, %1}, [%2];"
                   : "=l"(words[i]), "=l"(words[i + 1])
                   : "l"(global + i)
                   : "memory");
  }
}

template <int WORDS>
__device__ __forceinline__ void store_relaxed(Word* global, const Word* words) {
  if constexpr (WORDS == 1) {
    asm volatile("st.relaxed.gpu.global.b64 [%0], %1;" ::"l"(global), "l"(*words) : "memory");
  } else {
#pragma unroll
    for (int i = 0; i < WORDS; i += 2)
      asm volatile("st.relaxed.gpu.global.v2.b64 [%0], {%1, %2};" ::"l"(global + i), "l"(words[i]),
                   "l"(words[i + 1])
                   : "memory");
  }
}

__device__ __forceinline__ void increment_release(unsigned* counter) {
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
}

__device__ __forceinline__ unsigned load_acquire(const unsigned* counter) {
  unsigned value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}

// The body of every loop that waits for another block.
__device__ __forceinline__ void keep_waiting() {}

// A warp adds the product of a 16 x 8 and an 8 x 8 matrix to c. With g = lane / 4 and t = lane % 4,
// a lane holds a(g, t), a(g + 8, t), a(g, t + 4), a(g + 8, t + 4); b(t, g), b(t + 4, g); and
// c(g, 2t), c(g, 2t + 1), c(g + 8, 2t), c(g + 8, 2t + 1).
__device__ __forceinline__ void multiply_add_16x8x8(double (&c)[4], const double (&a)[4],
                                                    const double (&b)[2]) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
#pragma unroll
  for (int i = 0; i < 4; ++i)
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(c[i % 2 * 2]), "+d"(c[i % 2 * 2 + 1])
        : "d"(a[i]), "d"(b[i / 2]));
#endif
}

#if __CUDA_ARCH__ >= 900
__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

// A barrier in shared memory whose phase ends when the expected bytes have been stored.
struct Mbarrier {
  Word state;

  __device__ void initialize() {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(
                     shared_address(this))
                 : "memory");
  }
  __device__ void retire() {
    asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(shared_address(this)) : "memory");
  }
  __device__ void expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes)
                 : "memory");
  }
  // Acquires at cluster scope, at which other blocks' stores release.
  __device__ void wait(int parity) {
    for (int done = 0; !done;)
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2; "
          "selp.b32 %0, 1, 0, p; }"
          : "=r"(done)
          : "r"(shared_address(this)), "r"(parity)
          : "memory");
  }
};

__device__ __forceinline__ unsigned remote_address(int rank, const void* shared) {
  unsigned address = shared_address(shared);
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

// Store into the shared memory of a block of this cluster, and count the bytes on its mbarrier.
template <int WORDS>
__device__ __forceinline__ void store_remote(int rank, void* shared, const Word* words,
                                             Mbarrier& mbarrier) {
  const unsigned to = remote_address(rank, shared), barrier = remote_address(rank, &mbarrier);
  if constexpr (WORDS == 1) {
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0], %1, [%2];" ::"r"(to),
        "l"(*words), "r"(barrier)
        : "memory");
  } else {
#pragma unroll
    for (int i = 0; i < WORDS; i += 2)
      asm volatile(
          "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b64 [%0], {%1, %2}, "
          "[%3];" ::"r"(to + 8 * i),
          "l"(words[i]), "l"(words[i + 1]), "r"(barrier)
          : "memory");
  }
}
#endif
