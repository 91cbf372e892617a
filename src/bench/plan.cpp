#include "bench/plan.h"

#include "bench/limits.h"

namespace rackgauge {
namespace {

// Rings, batch buffers and a stack, beside the message itself.
constexpr uint64_t kBytesPerWorker = 3 * kMiB;

// Time for two ends to start their threads, and then to drain their warm-ups.
constexpr Nanos kLeadOfBothEnds = 20 * kMillisecond;
constexpr Nanos kLeadPerThread = 2 * kMillisecond;
// With more between completions, a slow link would seem silent.
constexpr uint64_t kMostBytesPerSignal = kMiB;
// Fetching a timestamp takes some microseconds, which only a light load has to spare. A stamp also cuts a batch in
// two, so under other loads the spacing is in whole queues. Both are primes, so as not to fall in step with the
// traffic.
constexpr double kHighestRateForDenseStamps = 10'000;
constexpr uint32_t kDenseStamps = 7;
constexpr uint32_t kSparseStamps = 37;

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

void Workload::check_size(uint64_t size) const {
  refuse_if(size < 1 || size > max_size, fmt::format("--size {} is out of range", format_size(size)),
            "this run was set up for 1 B to " + format_size(max_size));
  const uint64_t smallest = transport->capabilities.smallest_message;
  refuse_if(size < smallest, fmt::format("--size {} is less than --transport {} can send", size, transport->name),
            fmt::format("use {} or more", smallest));
  refuse_if(size % tuning.number("pieces").value_or(1) != 0,
            fmt::format("--pieces {} does not divide --size {}", tuning.text("pieces"), size), "change one of them");
  refuse_if(is_atomic(op) && size != kAtomicSize,
            fmt::format("--size {} does not fit --op {}, which acts on one 8-byte word", size, name_of(kOps, op)),
            "leave out --size");
}

LinkSpec Plan::link_spec(const SystemFiles& files) const {
  LinkSpec spec = workload.link_spec();
  spec.device = device;
  spec.files = files;
  return spec;
}

std::vector<double> Plan::rates_per_thread(uint64_t size, double peak) const {
  std::vector<double> converted = rates;
  for (double& rate : converted) {
    if (rate_unit == RateUnit::kTotalOps) rate /= workload.threads;
    if (rate_unit == RateUnit::kTotalBytes) rate /= static_cast<double>(workload.threads * size);
    if (rate_unit == RateUnit::kShareOfPeak) rate = std::clamp(rate * peak, limits::kMinRate, limits::kMaxRate);
  }
  return converted;
}

StepSchedule Plan::schedule_for(const StepRequest& request) const {
  LoadSpec load{.depth = workload.depth, .timed = timed, .wait = workload.wait, .timeout = workload.timeout};
  if (request.rate) load.pacing = Pacing{.rate = *request.rate, .arrival = arrival, .seed = seed};
  if (rates_follow_peak() && request.role == StepRole::kPeak) {
    load.duration = sweep_duration;
  } else if (iters) {
    load.ops = *iters;
  } else {
    load.duration = procedure == Procedure::kSingle || request.role == StepRole::kConfirm ? duration : sweep_duration;
    if (load.pacing) load.duration = load.pacing->whole_bursts(load.duration);
  }
  StepSchedule schedule{.load = load, .warmup = request.role == StepRole::kRepeat ? 0 : warmup, .cooldown = cooldown};
  if (keeps_every_time) schedule.traced_ops = iters.value_or(0);
  if (workload.bidirectional)
    schedule.earliest_start = schedule.warmup + kLeadOfBothEnds + workload.threads * kLeadPerThread;
  return schedule;
}

StepParams Plan::params_for(const StepRequest& request) const {
  // Two signals per queue keep it from running dry. A paced queue may never fill, so it needs every one.
  const uint64_t queue_depth = workload.depth / workload.tuning.number("queues").value_or(1);
  const uint64_t usual = timed || request.rate ? 1 : std::min(queue_depth / 2, kMostBytesPerSignal / request.size);
  const uint64_t every = workload.tuning.number("signal-every").value_or(usual);
  const bool has_time_to_spare = request.rate && *request.rate <= kHighestRateForDenseStamps && arrival.burst == 1;
  return {.size = request.size,
          .signal_every = static_cast<uint32_t>(std::clamp<uint64_t>(every, 1, workload.depth)),
          .stamp_every = !timed || !explains ? 0
                         : has_time_to_spare ? kDenseStamps
                                             : kSparseStamps * workload.depth};
}

}  // namespace rackgauge
