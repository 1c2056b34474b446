// Messages between blocks that run at the same time, through global memory that starts as zeros.
//
// A barrier would cost a fence and a second trip to L2. Here each word is its own flag: one number
// in each 64-bit word gives up the last bit of its fraction, which alternates from one round of
// messages to the next. Taking a bit of the exponent would cost no rounding, but half the range,
// and float32's sums of squares need all of it. A sender may post only when it knows that the
// mailbox's previous message has been read.
#pragma once
#include "common/scalars.cuh"

// The messages that a thread has collected from COUNT mailboxes, with all loads in flight together.
template <class Box, int COUNT>
struct Mail {
  Box messages[COUNT];

  template <class At>
  INLINE void collect(At at) {
#pragma unroll
    for (int m = 0; m < COUNT; ++m) load_relaxed<Box::WORDS>(messages[m].words, at(m)->words);
  }

  // Also takes the flags off, for `payload`. The messages from `count` on become zeros.
  INLINE bool is_from(unsigned round, int count = COUNT) {
    Word stale = 0;
#pragma unroll
    for (int m = 0; m < COUNT; ++m)
#pragma unroll
      for (Word& word : messages[m].words) {
        word = m < count ? word ^ Box::flag(round) : 0;
        stale |= word;
      }
    return !(opaque(stale >> Box::FLAG_BIT) & 1);  // or each load would wait for the one before
  }
  INLINE auto payload(int m) const { return messages[m].unpacked(); }
};

// The payload is made of numbers of T's precision.
template <class T, class Payload>
struct Mailbox {
  static constexpr int WORDS = sizeof(Payload) / sizeof(Word);
  static constexpr int FLAG_BIT = sizeof(RealOf<T>) == 4 ? 32 : 0;  // of the word's last number
  static constexpr Word FLAG = Word(1) << FLAG_BIT;

  Word words[WORDS];

  static INLINE Word flag(unsigned round) { return round % 2 ? 0 : FLAG; }
  INLINE Payload unpacked() const { return bit_cast<Payload>(*this); }

  // The payload as its receiver will get it. It is rounded to even, since truncation would add up.
  static INLINE Payload rounded(Payload payload) {
    Mailbox message = bit_cast<Mailbox>(payload);
#pragma unroll
    for (Word& word : message.words) word = (word + (word >> 1 & FLAG)) & ~FLAG;
    return message.unpacked();
  }

  INLINE void post(Payload payload, unsigned round) {
    Mailbox message = bit_cast<Mailbox>(rounded(payload));
#pragma unroll
    for (Word& word : message.words) word |= flag(round);
    store_relaxed<WORDS>(words, message.words);
  }

  // A whole warp waits, and each lane for the mailboxes at(0) to at(COUNT - 1).
  template <int COUNT, class At>
  static INLINE void await_all(At at, unsigned round, Payload* payloads) {
    Mail<Mailbox, COUNT> mail;
    poll([&] { return mail.collect(at), mail.is_from(round); });
#pragma unroll
    for (int m = 0; m < COUNT; ++m) payloads[m] = mail.payload(m);
  }
};

// One number as a payload, which is at least a word.
template <class T>
struct Padded {
  T entry[sizeof(T) < sizeof(Word) ? 2 : 1];
};
