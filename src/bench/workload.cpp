#include "bench/workload.h"

#include <fmt/core.h>

#include "base/units.h"
#include "bench/limits.h"

namespace rackgauge {
namespace {

// Rings, batch buffers and a stack, beside the message itself.
constexpr uint64_t kBytesPerWorker = 3 * kMiB;

}  // namespace

LinkSpec Workload::link_spec() const {
  return {.op = op,
          .max_size = max_size,
          .depth = depth,
          .verify = verify,
          .may_sleep = wait == WaitMode::kSleep,
          .options = tuning};
}

uint64_t Workload::buffer_bytes() const {
  return (bidirectional ? 2 : 1) * threads * transport->buffer_bytes(link_spec());
}

uint64_t Workload::server_memory() const {
  return buffer_bytes() + std::max(server_workers(), threads) * kBytesPerWorker;
}

uint64_t Workload::client_memory() const {
  if (completion_source() == CompletionSource::kNowhere) return threads * kBytesPerWorker;
  const bool keeps_replies_apart = op == Op::kEcho && !transport->capabilities.registers_memory;
  return buffer_bytes() + (keeps_replies_apart ? threads * max_size : 0) + client_workers() * kBytesPerWorker;
}

void Workload::check() const {
  using namespace limits;
  if (threads < 1 || threads > kMaxThreads) {
    throw usage_error(fmt::format("--threads {} is out of range", threads), fmt::format("use 1 to {}", kMaxThreads));
  }
  if (depth < 1 || depth > kMaxDepth) {
    throw usage_error(fmt::format("--depth {} is out of range", depth), fmt::format("use 1 to {}", kMaxDepth));
  }
  if (timeout < kMinTimeout || timeout > kMaxTimeout) {
    throw usage_error(fmt::format("--timeout {} is out of range", format_time(timeout)), "use 10ms to 1h");
  }
  check_size(max_size);
  if (threads * max_size > kMaxBufferBytes) {
    throw usage_error(fmt::format("--threads times --size is {}, over the limit of {} of buffers",
                                  format_size(threads * max_size), format_size(kMaxBufferBytes)),
                      "lower one of them");
  }
  transport->check(link_spec());
  if (transport->capabilities.registers_memory) {
    if (buffer_bytes() > kMaxRegisteredBytes) {
      throw usage_error(fmt::format("--threads, --queues and --size need {} MiB of buffers, over the limit of {}",
                                    buffer_bytes() / kMiB, format_size(kMaxRegisteredBytes)),
                        "lower one of them");
    }
  } else if (threads * max_size * depth > kMaxBytesInFlight) {
    throw usage_error(fmt::format("--threads times --size times --depth is {}, over the limit of {} in flight",
                                  format_size(threads * max_size * depth), format_size(kMaxBytesInFlight)),
                      "lower one of them");
  }
  if (verify && transport->simulated) {
    throw usage_error(
        fmt::format("--verify has nothing to check on --transport {}, which moves no data", transport->name),
        "leave out --verify, or choose another transport");
  }
}

void Workload::check_size(uint64_t size) const {
  const uint64_t largest = std::min(max_size, limits::kMaxSize);
  if (size < 1 || size > largest) {
    throw usage_error(fmt::format("--size {} is out of range", format_size(size)),
                      fmt::format("use 1 B to {}", format_size(limits::kMaxSize)));
  }
  if (size % tuning.number("pieces").value_or(1) != 0) {
    throw usage_error(fmt::format("--pieces {} does not divide --size {}", tuning.text("pieces"), size),
                      "change one of them");
  }
  if (is_atomic(op) && size != kAtomicSize) {
    throw usage_error(
        fmt::format("--size {} does not fit --op {}, which acts on one 8-byte word", size, name_of(kOps, op)),
        "leave out --size");
  }
}

}  // namespace rackgauge
