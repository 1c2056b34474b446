// A fiber for each CUDA thread. Blocks that must run together share one OS thread, so a run is
// repeatable.
#pragma once

struct Shape {
  int blocks, threads, together, shared_bytes, reversed, flush_subnormals;
};

enum Failure {
  NONE,
  DEADLOCK,
  SHARED_TOO_SMALL,
  WRONG_ARGUMENTS,
  DEAD_MBARRIER,
  LEFT_EARLY,
  MISALIGNED
};

struct Barrier {
  int members, arrived;
  unsigned generation;
};

struct Warp {
  Barrier barrier;
  unsigned long long lanes[2][32];  // by the generation's parity
};

struct Block {
  Barrier barrier;
  unsigned index;
  int votes[2];
  char* shared;
  bool resting;  // until no other block can go on
};

struct Fiber {
  unsigned index;
  Block* block;
  Warp* warp;
  void* stack;
  const Barrier* waits_at;
  unsigned waits_in;
  bool done, polling;
  bool storing;  // to another block, since the cluster last met
};

extern Fiber* fiber;
extern Shape launched;
extern Barrier gang_barrier;  // of all blocks that run together
extern Block* gang;

void arrive_and_wait(Barrier& barrier);
void poll_again();
void rest_block();
void defer_copy(void* to, const void* from, int bytes);
void finish_copies(int ends_kept = 0);  // a copy of no bytes ends a group
[[noreturn]] void fail(Failure failure);
int run_grid(const Shape& shape, void (*body)(const void*), const void* context);
