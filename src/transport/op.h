#pragma once

#include <array>
#include <cstdint>

#include "base/names.h"

namespace rackgauge {

enum class Op { kEcho, kSend, kWrite, kRead, kCompareAndSwap, kFetchAndAdd };

inline constexpr auto kOps = std::to_array<Named<Op>>({{"echo", Op::kEcho},
                                                       {"send", Op::kSend},
                                                       {"write", Op::kWrite},
                                                       {"read", Op::kRead},
                                                       {"cas", Op::kCompareAndSwap},
                                                       {"faa", Op::kFetchAndAdd}});

inline constexpr uint64_t kAtomicSize = sizeof(uint64_t);

constexpr bool is_atomic(Op op) { return op == Op::kCompareAndSwap || op == Op::kFetchAndAdd; }

}  // namespace rackgauge
