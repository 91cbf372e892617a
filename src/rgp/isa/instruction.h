// What the walk needs to know of an instruction, read from its text.
#pragma once

#include "rgp/sqtt/header.h"

namespace rackgauge::rgp {

// What a token says that a wave issued.
enum class Issued : uint8_t {
  kNothing,  // The token is not one of the wave's steps.
  kScalar,
  kScalarMemory,
  kVector,
  kVectorMemory,
  kLds,
  kImmediate,  // It took no unit, as a wait does.
  kMessage,
  kBarrier,
  kBranchTaken,
  kBranchNotTaken,
  kJump,    // A token with the new address follows.
  kResume,  // No instruction: the wave goes on at an address that a token gives, as after a trap.
};

template <typename... Kinds>
constexpr uint16_t mask_of(Kinds... kinds) {
  return ((1U << static_cast<unsigned>(kinds)) | ...);
}

// The queues of memory accesses that a wave can wait for. Before gfx12, some of them share a counter.
enum Counter : uint8_t {
  kLoadCounter,
  kStoreCounter,
  kLdsCounter,
  kScalarCounter,
  kSampleCounter,
  kBvhCounter,
  kCounters
};

enum class Role : uint8_t {
  kPlain,
  kAccess,  // It joins the queues in `counters`.
  kWait,    // It waits until at most `thresholds` accesses are left in those queues.
  kBranch,
  kJump,
  kSilent,       // It leaves no token.
  kBarrier,      // On gfx9 it may leave two tokens.
  kMayBeSilent,  // It leaves a token or none, as gfx12's s_barrier_wait does.
  kEnd,
  kUndecoded,
  kBeyond,  // Not an instruction: it stands after a function's last.
};

struct Behaviour {
  uint16_t accepts = 0;  // The kinds of token that it may leave, a bit for each.
  Role role = Role::kUndecoded;
  Issued unit = Issued::kNothing;  // The usual one of them.
  uint8_t counters = 0;            // A bit for each.
  std::array<uint8_t, kCounters> thresholds{};

  bool takes(Issued kind) const { return bit(accepts, static_cast<unsigned>(kind)); }
};

// `text` is LLVM's, and empty for a word that is no instruction.
Behaviour behaviour_of(std::string_view text, Generation generation);

}  // namespace rackgauge::rgp
