// The scheduler. Each warp, and each block, runs as far as it can before the next starts, which is
// the order that best exposes a missing barrier. x86-64 only.
#include "fibers.h"

#include <sys/mman.h>
#include <xmmintrin.h>

#include <algorithm>
#include <vector>

Fiber* fiber;
Shape launched;
Barrier gang_barrier;
Block* gang;

extern "C" void switch_stack(void** save, void* resume);
asm(R"(
  .text
  .hidden switch_stack
  .globl switch_stack
switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
)");

namespace {

constexpr size_t STACK_BYTES = (64 << 10) + 192;  // the odd part spreads stacks over the cache
constexpr int SHARED_BYTES = 228 << 10, STATIC_SHARED_BYTES = 48 << 10, IDLE_ROUNDS = 1000;
constexpr unsigned FLUSH_SUBNORMALS = 0x8040;

void* scheduler;
void (*kernel_body)(const void*);
const void* kernel_context;
Failure failure;

struct Copy {
  char* to;
  const char* from;
  int bytes;
};
std::vector<std::vector<Copy>> copies;  // under way, by thread of the gang

std::vector<Copy>& own_copies() {
  return copies[(fiber->block - gang) * launched.threads + fiber->index];
}

void suspend() { switch_stack(&fiber->stack, scheduler); }

void release_if_complete(Barrier& barrier) {
  if (barrier.arrived < barrier.members) return;
  barrier.arrived = 0;
  ++barrier.generation;
}

void start_fiber() {
  kernel_body(kernel_context);
  if (fiber->storing) fail(LEFT_EARLY);
  for (Barrier* barrier : {&fiber->warp->barrier, &fiber->block->barrier, &gang_barrier}) {
    --barrier->members;
    release_if_complete(*barrier);
  }
  fiber->done = true;
  suspend();
}

int in_order(int i, int count) { return launched.reversed ? count - 1 - i : i; }

// Returns whether any lane got further than another poll.
bool run_warp(Fiber* lanes) {
  for (bool ever = false;; ever = true) {
    bool moved = false;
    for (int i = 0; i < 32 && !failure && !lanes->block->resting; ++i) {
      fiber = lanes + in_order(i, 32);
      if (fiber->done || (fiber->waits_at && fiber->waits_at->generation == fiber->waits_in))
        continue;
      fiber->waits_at = nullptr;
      fiber->polling = false;
      switch_stack(&scheduler, fiber->stack);
      moved |= !fiber->polling;
    }
    if (!moved) return ever;
  }
}

bool run_block(Fiber* threads) {
  const int warps = launched.threads / 32;
  for (bool ever = false;; ever = true) {
    bool moved = false;
    for (int w = 0; w < warps; ++w) moved |= run_warp(threads + 32 * in_order(w, warps));
    if (!moved) return ever;
  }
}

void run_gang(int first_block, char* stacks, char* shared) {
  const int threads = launched.threads, count = launched.together * threads;
  std::vector<Block> blocks(launched.together);
  std::vector<Warp> warps(count / 32, Warp{{32}});
  std::vector<Fiber> fibers(count);
  for (int b = 0; b < launched.together; ++b) {
    blocks[b] = {{threads}, unsigned(first_block + b), {}, shared + b * SHARED_BYTES};
    std::fill_n(blocks[b].shared, std::max(launched.shared_bytes, STATIC_SHARED_BYTES), -1);
  }
  for (int t = 0; t < count; ++t) {
    void** top = reinterpret_cast<void**>(stacks + (t + 1) * STACK_BYTES);
    top[-2] = reinterpret_cast<void*>(start_fiber);
    fibers[t] = {unsigned(t % threads), &blocks[t / threads], &warps[t / 32], top - 8};
  }
  gang = blocks.data();
  copies.assign(count, {});
  gang_barrier = {count};
  for (int idle = 0; gang_barrier.members > 0 && !failure; ++idle) {
    for (int b = 0; b < launched.together; ++b)
      if (run_block(&fibers[threads * in_order(b, launched.together)])) idle = 0;
    if (idle > 0)
      for (Block& block : blocks) block.resting = false;
    if (idle == IDLE_ROUNDS) failure = DEADLOCK;
  }
}

}  // namespace

void arrive_and_wait(Barrier& barrier) {
  fiber->waits_at = &barrier;
  fiber->waits_in = barrier.generation;
  ++barrier.arrived;
  release_if_complete(barrier);
  suspend();
}

void poll_again() {
  fiber->polling = true;
  suspend();
}

void rest_block() {
  fiber->block->resting = true;
  suspend();
}

void defer_copy(void* to, const void* from, int bytes) {
  own_copies().push_back({static_cast<char*>(to), static_cast<const char*>(from), bytes});
  std::fill_n(own_copies().back().to, bytes, -1);
}

void finish_copies(int ends_kept) {
  std::vector<Copy>& own = own_copies();
  auto end = own.end();
  while (ends_kept > 0 && end != own.begin()) ends_kept -= (--end)->bytes == 0;
  for (auto copy = own.begin(); copy != end; ++copy) std::copy_n(copy->from, copy->bytes, copy->to);
  own.erase(own.begin(), end);
}

void fail(Failure cause) {
  failure = cause;
  for (;;) suspend();
}

int run_grid(const Shape& shape, void (*body)(const void*), const void* context) {
  launched = shape, kernel_body = body, kernel_context = context, failure = NONE;
  const size_t stack_bytes = STACK_BYTES * shape.together * shape.threads;
  const size_t bytes = stack_bytes + size_t(SHARED_BYTES) * shape.together;
  char* memory = static_cast<char*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  // CuPy compiles with -ftz=true, which acts on float32 alone.
  const unsigned control = _mm_getcsr();
  if (shape.flush_subnormals) _mm_setcsr(control | FLUSH_SUBNORMALS);
  const int gangs = shape.blocks / shape.together;
  for (int g = 0; g < gangs && !failure; ++g)
    run_gang(in_order(g, gangs) * shape.together, memory, memory + stack_bytes);
  _mm_setcsr(control);
  munmap(memory, bytes);
  return failure;
}
