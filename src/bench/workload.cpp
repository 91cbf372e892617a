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
  check_size(max_size);
  if (threads * max_size > kMaxBufferBytes) {
    throw usage_error(fmt::format("{} times {} is {}, over the limit of {} of buffers", flag("--threads"),
                                  flag("--size"), format_size(threads * max_size), format_size(kMaxBufferBytes)),
                      "lower one of them");
  }
  transport->check(link_spec());
  if (transport->capabilities.registers_memory) {
    if (buffer_bytes() > kMaxRegisteredBytes) {
      throw usage_error(
          fmt::format("{}, {} and {} need {} MiB of buffers, over the limit of {}", flag("--threads"), flag("--queues"),
                      flag("--size"), buffer_bytes() / kMiB, format_size(kMaxRegisteredBytes)),
          "lower one of them");
    }
  } else if (threads * max_size * depth > kMaxBytesInFlight) {
    throw usage_error(
        fmt::format("{} times {} times {} is {}, over the limit of {} in flight", flag("--threads"), flag("--size"),
                    flag("--depth"), format_size(threads * max_size * depth), format_size(kMaxBytesInFlight)),
        "lower one of them");
  }
  if (verify && transport->simulated) {
    throw usage_error(fmt::format("{} has nothing to check on {} {}, which moves no data", flag("--verify"),
                                  flag("--transport"), transport->name),
                      fmt::format("leave out {}, or choose another transport", flag("--verify")));
  }
}

void Workload::check_size(uint64_t size) const {
  if (size < 1 || size > max_size) {
    throw usage_error(fmt::format("{} {} is out of range", flag("--size"), format_size(size)),
                      "this run was set up for 1 B to " + format_size(max_size));
  }
  if (size % tuning.number("pieces").value_or(1) != 0) {
    throw usage_error(
        fmt::format("{} {} does not divide {} {}", flag("--pieces"), tuning.text("pieces"), flag("--size"), size),
        "change one of them");
  }
  if (is_atomic(op) && size != kAtomicSize) {
    throw usage_error(fmt::format("{} {} does not fit {} {}, which acts on one 8-byte word", flag("--size"), size,
                                  flag("--op"), name_of(kOps, op)),
                      "leave out " + flag("--size"));
  }
}

}  // namespace rackgauge
