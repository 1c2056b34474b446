// Everything that is not plain CUDA C++. The tests replace this file by a plain C++ version, so
// that they can run the kernels on a CPU.
#pragma once

#include "common/portable_products.cuh"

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

// Hides how x came about, so that the compiler cannot rearrange the work that follows from it.
__device__ __forceinline__ int opaque(int x) {
  asm volatile("" : "+r"(x));
  return x;
}

// x in new registers. Of a plain copy, the compiler makes one for every product that uses it, and
// adding zero would queue for the tensor cores' pipe. Every grid has a height of 1.
__device__ __forceinline__ double renewed(double x) {
  const int low = __double2loint(x) * gridDim.y;
  return __hiloint2double(__double2hiint(x) * gridDim.y, low);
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

#if __CUDA_ARCH__ >= 800
// Copies that pass by the registers. A thread's own have landed after finish_copies.
template <class T>
__device__ __forceinline__ void start_copy(T* shared, const T* global) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(shared)),
               "l"(global), "n"(sizeof(T))
               : "memory");
}
// Zeros take the place of an item that does not exist.
template <class T>
__device__ __forceinline__ void start_copy_if(bool exists, T* shared, const T* global) {
  const int bytes = exists ? sizeof(T) : 0;
  if constexpr (sizeof(T) == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
                 "l"(global), "r"(bytes)
                 : "memory");
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(shared)),
                 "l"(global), "n"(sizeof(T)), "r"(bytes)
                 : "memory");
}
__device__ __forceinline__ void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
__device__ __forceinline__ void end_copy_group() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}
// All but the LATEST.
template <int LATEST>
__device__ __forceinline__ void finish_copy_groups() {
  asm volatile("cp.async.wait_group %0;" ::"n"(LATEST) : "memory");
}
#else
// Turing has no such copies, so these land at once.
template <class T>
__device__ __forceinline__ void start_copy(T* shared, const T* global) {
  *shared = *global;
}
template <class T>
__device__ __forceinline__ void start_copy_if(bool exists, T* shared, const T* global) {
  *shared = exists ? *global : T{};
}
__device__ __forceinline__ void finish_copies() {}
__device__ __forceinline__ void end_copy_group() {}
template <int>
__device__ __forceinline__ void finish_copy_groups() {}
#endif

__device__ __forceinline__ void prefetch_to_l2(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

// Two neighbours in one access, past L1.
__device__ __forceinline__ void load_pair(const float* global, float& first, float& second) {
  const float2 pair = __ldcg(reinterpret_cast<const float2*>(global));
  first = pair.x, second = pair.y;
}
__device__ __forceinline__ void load_pair(const double* global, double& first, double& second) {
  const double2 pair = __ldcg(reinterpret_cast<const double2*>(global));
  first = pair.x, second = pair.y;
}
__device__ __forceinline__ void store_pair(float* global, float first, float second) {
  __stcg(reinterpret_cast<float2*>(global), float2{first, second});
}
__device__ __forceinline__ void store_pair(double* global, double first, double second) {
  __stcg(reinterpret_cast<double2*>(global), double2{first, second});
}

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

// The body of every loop in which one thread waits for another block.
__device__ __forceinline__ void keep_waiting() {}

// A whole warp repeats `look` until that is true in all its lanes. Lanes that left such a loop one
// by one would go on apart, and take the slow way through the next shuffles.
template <class Look>
__device__ __forceinline__ void poll(Look look) {
  while (__any_sync(~0u, !look()));
}

// The same where registers are short. With the loads first in the loop, the compiler would save
// registers by letting each load wait for the one before it.
template <class Load, class IsIn>
__device__ __forceinline__ void poll(Load load, IsIn is_in) {
  for (load(); __any_sync(~0u, !is_in()); load());
}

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
#elif __CUDA_ARCH__ >= 800
#pragma unroll
  for (int i = 0; i < 4; ++i)
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(c[i % 2 * 2]), "+d"(c[i % 2 * 2 + 1])
        : "d"(a[i]), "d"(b[i / 2]));
#else
  multiply_add_by_shuffles(c, a, b);
#endif
}

// The same for the first four terms. It needs sm_80.
__device__ __forceinline__ void multiply_add_16x8x4(double (&c)[4], const double (&a)[2],
                                                    double b) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
      "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a[0]), "d"(a[1]), "d"(b));
#else
#pragma unroll
  for (int i = 0; i < 2; ++i)
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(c[2 * i]), "+d"(c[2 * i + 1])
        : "d"(a[i]), "d"(b));
#endif
}

// Two float16 in a register, rounded to nearest.
__device__ __forceinline__ unsigned pack_halves(float first, float second) {
  unsigned pair;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
#else
  asm("{ .reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b}; }"
      : "=r"(pair)
      : "f"(first), "f"(second));
#endif
  return pair;
}
__device__ __forceinline__ float first_half(unsigned pair) {
  float x;
  asm("{ .reg .f16 a, b; mov.b32 {a, b}, %1; cvt.f32.f16 %0, a; }" : "=f"(x) : "r"(pair));
  return x;
}
__device__ __forceinline__ float second_half(unsigned pair) {
  float x;
  asm("{ .reg .f16 a, b; mov.b32 {a, b}, %1; cvt.f32.f16 %0, b; }" : "=f"(x) : "r"(pair));
  return x;
}

// The product above with a pair of float16 in place of each term. Its sums are truncated.
__device__ __forceinline__ void multiply_add_halves(float (&c)[4], const unsigned* a,
                                                    const unsigned* b) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#elif __CUDA_ARCH__ >= 750
#pragma unroll
  for (int i = 0; i < 2; ++i)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(b[i]));
#else
  multiply_add_halves_by_shuffles(c, a, b);
#endif
}

// The right factors of two such products, from the first 2 x 2 cores of a grid: see `core_at`.
template <bool TRANSPOSED, int STRIDE>
__device__ __forceinline__ void load_square(unsigned (&b)[4], const HalfCore* grid) {
#if __CUDA_ARCH__ >= 750
  const unsigned lane = threadIdx.x % 32;
  const unsigned address =
      shared_address(&core_at<TRANSPOSED, STRIDE>(grid, lane / 16, lane / 8 % 2)) + lane % 8 * 16;
  if constexpr (TRANSPOSED)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                 : "r"(address)
                 : "memory");
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                 : "r"(address)
                 : "memory");
#else
  load_square_by_words<TRANSPOSED, STRIDE>(b, grid);
#endif
}

// 16 x 8 float16 in shared memory: a lane's two registers of `multiply_add_halves`.
using HalfTile = unsigned[2][32];

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// Between a thread's stores to such tiles and the barrier before their use.
__device__ __forceinline__ void publish_tiles() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Four warps together set c to the sum of six products, each of a warp's 16 x 16 float16 and of
// eight tiles. The sums are truncated, not rounded. c counts as an input too, or the compiler would
// overlap two calls, and run out of registers.
__device__ __forceinline__ void sum_six_64x64x16(float (&c)[8][4], const unsigned* const (&a)[6],
                                                 const HalfTile* const (&b)[6]) {
#define FOUR(kind, x) kind(x[0]), kind(x[1]), kind(x[2]), kind(x[3])
#define OPERANDS(i) FOUR("r", a[i]), "l"(STRIDES | shared_address(b[i]) % (1 << 18) / 16)
#define PRODUCT(operands, adds)                                                            \
  "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "                                    \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, " \
  "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, " operands ", " #adds \
  ", 1, 1, 0;"
  // To the next 8 terms and to the next 8 columns, in units of 16 bytes.
  constexpr Word STRIDES = Word(sizeof(HalfTile) / 32) << 16 | Word(sizeof(HalfTile) / 16) << 32;
  // clang-format off
  asm volatile("wgmma.fence.sync.aligned;"
               PRODUCT("{%32, %33, %34, %35}, %36", 0) PRODUCT("{%37, %38, %39, %40}, %41", 1)
               PRODUCT("{%42, %43, %44, %45}, %46", 1) PRODUCT("{%47, %48, %49, %50}, %51", 1)
               PRODUCT("{%52, %53, %54, %55}, %56", 1) PRODUCT("{%57, %58, %59, %60}, %61", 1)
               "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
               : FOUR("+f", c[0]), FOUR("+f", c[1]), FOUR("+f", c[2]), FOUR("+f", c[3]),
                 FOUR("+f", c[4]), FOUR("+f", c[5]), FOUR("+f", c[6]), FOUR("+f", c[7])
               : OPERANDS(0), OPERANDS(1), OPERANDS(2), OPERANDS(3), OPERANDS(4), OPERANDS(5)
               : "memory");
  // clang-format on
#undef OPERANDS
#undef PRODUCT
}

// The same for 4 or 12 tiles from grids of cores, but it does not wait. The sums c, and the
// registers of a, are in use until `finish_sums`.
template <bool TRANSPOSED, int STRIDE, int TILES>
__device__ __forceinline__ void start_six(float (&c)[TILES][4], const unsigned* const (&a)[6],
                                          const HalfCore* const (&b)[6]) {
  constexpr Word NEAR = sizeof(HalfCore) / 16, FAR = STRIDE * NEAR;
  constexpr Word STRIDES = TRANSPOSED ? FAR << 16 | NEAR << 32 : NEAR << 16 | FAR << 32;
#define OPERANDS(i) FOUR("r", a[i]), "l"(STRIDES | shared_address(b[i]) % (1 << 18) / 16)
#define ALL_OPERANDS \
  OPERANDS(0), OPERANDS(1), OPERANDS(2), OPERANDS(3), OPERANDS(4), OPERANDS(5), "n"(int(TRANSPOSED))
#define NARROW(operands, adds)                                                                   \
  "wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 "                                          \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, " operands ", " #adds \
  ", 1, 1, %46;"
#define WIDE(operands, adds)                                                               \
  "wgmma.mma_async.sync.aligned.m64n96k16.f32.f16.f16 "                                    \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, " \
  "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, "  \
  "%36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47}, " operands ", " #adds      \
  ", 1, 1, %78;"
  // clang-format off
  if constexpr (TILES == 4)
    asm volatile("wgmma.fence.sync.aligned;"
                 NARROW("{%16, %17, %18, %19}, %20", 0) NARROW("{%21, %22, %23, %24}, %25", 1)
                 NARROW("{%26, %27, %28, %29}, %30", 1) NARROW("{%31, %32, %33, %34}, %35", 1)
                 NARROW("{%36, %37, %38, %39}, %40", 1) NARROW("{%41, %42, %43, %44}, %45", 1)
                 "wgmma.commit_group.sync.aligned;"
                 : FOUR("=f", c[0]), FOUR("=f", c[1]), FOUR("=f", c[2]), FOUR("=f", c[3])
                 : ALL_OPERANDS
                 : "memory");
  else
    asm volatile("wgmma.fence.sync.aligned;"
                 WIDE("{%48, %49, %50, %51}, %52", 0) WIDE("{%53, %54, %55, %56}, %57", 1)
                 WIDE("{%58, %59, %60, %61}, %62", 1) WIDE("{%63, %64, %65, %66}, %67", 1)
                 WIDE("{%68, %69, %70, %71}, %72", 1) WIDE("{%73, %74, %75, %76}, %77", 1)
                 "wgmma.commit_group.sync.aligned;"
                 : FOUR("=f", c[0]), FOUR("=f", c[1]), FOUR("=f", c[2]), FOUR("=f", c[3]),
                   FOUR("=f", c[4]), FOUR("=f", c[5]), FOUR("=f", c[6]), FOUR("=f", c[7]),
                   FOUR("=f", c[8]), FOUR("=f", c[9]), FOUR("=f", c[10]), FOUR("=f", c[11])
                 : ALL_OPERANDS
                 : "memory");
  // clang-format on
#undef OPERANDS
#undef ALL_OPERANDS
#undef NARROW
#undef WIDE
}

// Waits for the sums c, after which LATER calls of `start_six` have come.
template <int LATER, int TILES>
__device__ __forceinline__ void finish_sums(float (&c)[TILES][4]) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(LATER) : "memory");
#pragma unroll
  for (int i = 0; i < TILES; ++i) asm volatile("" : FOUR("+f", c[i])::"memory");
#undef FOUR
}
#else
__device__ __forceinline__ void publish_tiles() {}

__device__ __forceinline__ void sum_six_64x64x16(float (&c)[8][4], const unsigned* const (&a)[6],
                                                 const HalfTile* const (&b)[6]) {
#pragma unroll
  for (int tile = 0; tile < 8; ++tile) {
    float (&sum)[4] = c[tile];
    sum[0] = sum[1] = sum[2] = sum[3] = 0;
#pragma unroll
    for (int i = 0; i < 6; ++i) {
      const unsigned own[] = {b[i][tile][0][threadIdx.x % 32], b[i][tile][1][threadIdx.x % 32]};
      multiply_add_halves(sum, a[i], own);
    }
    __syncwarp();  // or the compiler loads all tiles first, and runs out of registers
  }
}

template <bool TRANSPOSED, int STRIDE, int TILES>
__device__ __forceinline__ void start_six(float (&c)[TILES][4], const unsigned* const (&a)[6],
                                          const HalfCore* const (&b)[6]) {
#pragma unroll
  for (int tile = 0; tile < TILES; tile += 2) {
    unsigned own[6][4];
#pragma unroll
    for (int i = 0; i < 8; ++i) c[tile + i / 4][i % 4] = 0;
#pragma unroll
    for (int i = 0; i < 6; ++i) {
      // A factor that comes again is loaded once.
      const int first = i >= 4 && b[i] == b[2 * i - 8] ? 2 * i - 8 : i;
      if (first == i)
        load_square<TRANSPOSED, STRIDE>(own[i], &core_at<TRANSPOSED, STRIDE>(b[i], tile, 0));
      multiply_add_halves(c[tile], a[i], own[first]);
      multiply_add_halves(c[tile + 1], a[i], own[first] + 2);
    }
  }
}
template <int, int TILES>
__device__ __forceinline__ void finish_sums(float (&)[TILES][4]) {}
#endif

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
