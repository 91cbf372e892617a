// What the bytes of a step are. Each is a function of its position, so either end can check any of
// them, and a lost, repeated or stale message shows as well as a damaged one.
#pragma once

#include <cstddef>
#include <optional>

#include "base/error.h"

namespace rackgauge {

// A stream of little-endian 64-bit words.
enum class Content {
  kPattern,      // Pseudo-random.
  kCasOperands,  // 0,1, 1,2, 2,3, ...: operation n replaces n with n + 1.
  kOnes,         // 1, 1, 1, ...: what fetch-and-add adds.
  kCounter,      // 0, 1, 2, ...: what both atomics return.
};

void fill_content(Content content, uint64_t position, std::span<std::byte> bytes);

struct Mismatch {
  uint64_t offset;  // Within the bytes given.
  uint64_t found;
  uint64_t expected;
};

std::optional<Mismatch> find_mismatch(Content content, uint64_t position, std::span<const std::byte> bytes);

// An error that names the operation and the byte, if `bytes` differ from the content at `position`.
std::optional<Error> check_content(Content content, uint64_t position, std::span<const std::byte> bytes,
                                   uint64_t bytes_per_op);

Error verify_error(uint64_t op, uint64_t offset, uint64_t found, uint64_t expected);

}  // namespace rackgauge
