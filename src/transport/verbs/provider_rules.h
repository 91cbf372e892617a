// What particular adapters and their libraries demand. This file needs no library.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace rackgauge::verbs {

// Creates a queue pair that asks for so many bytes inline. Gives what the adapter granted, or none if it refused.
using InlineTrial = std::function<std::optional<uint32_t>(uint32_t bytes)>;

// The most that an adapter will inline, below a size that it has refused. None if it refuses 0 too, since inlining is
// then not the cause. An adapter does not tell its limit: most refuse more, and hns grants less without a word.
std::optional<uint32_t> most_inline_below(uint32_t refused, const InlineTrial& trial);

// The MTU to use unless the user names one. perftest knows of a hardware fault in ConnectX-3 at 4096 bytes.
uint32_t default_mtu(uint32_t active_mtu, uint32_t vendor_id, uint32_t part_id);

// Whether the library may copy a small received message into its buffer with the CPU, and cannot be told not to.
bool receives_through_cpu(uint32_t vendor_id);

}  // namespace rackgauge::verbs
