#include "bench/path/probe_path.h"

#include "bench/path/mtu_search.h"
#include "bench/path/probe_connection.h"
#include "bench/plan_options.h"
#include "bench/run.h"
#include "result/bench/analysis.h"

namespace rackgauge {
namespace {

// The second outlasts TCP's first resend, which comes after 200 ms. Both grow with the round trip.
constexpr Nanos kProbePatience = 120 * kMillisecond;
constexpr Nanos kDecisivePatience = 450 * kMillisecond;
constexpr Nanos kRoundTripsOfPatience = 4;
constexpr uint64_t kLargestIpPacket = 65'535;

// Each MTU that an adapter can have, after a size that is below them all.
constexpr auto kProbedPayloads = std::to_array<uint64_t>({64, 256, 512, 1024, 2048, 4096, 8192});
constexpr uint64_t kOpsPerPayload = 4;
constexpr Nanos kLongestMessageWait = kSecond;

// A peer that is merely frozen costs this much more time before its failure is reported.
constexpr Nanos kLongestWaitAfterFailure = 500 * kMillisecond;

void probe_with_segments(const Plan& plan, Nanos timeout, LinkPath& path, Observer& observer) {
  std::optional<ProbeConnection> open;
  const auto connection = [&]() -> ProbeConnection& { return open ? *open : open.emplace(plan, timeout); };
  const uint64_t headers = path.header_bytes = connection().header_bytes();
  connection().mss_bytes(RunEnd::kClient);
  const Nanos delay = kRoundTripsOfPatience * connection().round_trip();
  std::optional<uint64_t> likely;
  for (const RunEnd from : {RunEnd::kClient, RunEnd::kServer}) {
    const PacketPath direction{
        [&] { return std::min(connection().mss_bytes(from), kLargestIpPacket - headers) + headers; },
        [&](uint64_t bytes, bool is_decisive) {
          observer.progress("probing the path's MTU", std::nullopt);
          const Nanos patience = delay + (is_decisive ? kDecisivePatience : kProbePatience);
          const bool arrived = connection().passes(from, bytes - headers, patience);
          if (!arrived) open.reset();
          return arrived;
        }};
    PacketSizes& sizes = path.probes.emplace_back(search_packet_sizes(direction, likely));
    sizes.from = from;
    likely = sizes.passed_bytes;
  }
}

// How many of the sizes passed before one timed out. Throws if the first fails, or any for another reason.
size_t sizes_that_pass(const Machine& machine, const Plan& plan, Nanos timeout, std::vector<uint64_t> sizes) {
  Plan probe{.workload = plan.workload, .peer = plan.peer, .device = plan.device, .sizes = std::move(sizes)};
  probe.timed = plan.timed;
  probe.warmup = 0;
  probe.iters = kOpsPerPayload;
  probe.workload.threads = 1;
  probe.workload.timeout = std::min(timeout, kLongestMessageWait);
  complete(probe);
  BenchResult run;
  Observer silent;
  RunHooks plain;
  run_bench(machine, probe, run, silent, plain);
  if (!run.error || (run.error->code == ErrorCode::kTimeout && !run.steps.empty())) return run.steps.size();
  if (run.status == Status::kInterrupted) throw Error(run.error->message, {}, ErrorKind::kInterrupted);
  throw Error(run.error->message, run.error->hint, run.error->code);
}

void probe_with_messages(const Machine& machine, const Plan& plan, Nanos timeout, LinkPath& path) {
  const uint64_t largest = plan.workload.transport->probe(plan.link_spec(machine.files));
  std::vector<uint64_t> sizes;
  std::ranges::copy_if(kProbedPayloads, std::back_inserter(sizes), [&](uint64_t size) { return size <= largest; });
  while (true) {
    const size_t passed = sizes_that_pass(machine, plan, timeout, sizes);
    if (passed == sizes.size()) return path.probes.push_back({.passed_bytes = sizes.back()});
    // The smaller size must pass again, and the larger fail again.
    if (sizes_that_pass(machine, plan, timeout, {sizes[passed - 1], sizes[passed]}) == 1)
      return path.probes.push_back({.passed_bytes = sizes[passed - 1], .dropped_bytes = sizes[passed]});
    sizes.erase(sizes.begin(), sizes.begin() + static_cast<ptrdiff_t>(passed));
  }
}

bool may_have_met_black_hole(const Plan& plan, const BenchResult& result) {
  const Capabilities& transport = plan.workload.transport->capabilities;
  const bool timed_out_in_step =
      result.error && result.error->code == ErrorCode::kTimeout && result.error->phase > Phase::kSetup;
  return timed_out_in_step && !plan.peer.host.empty() && plan.peer.kind == PeerKind::kRackgauge &&
         (transport.uses_kernel_network() ||
          (transport.crosses_network() && plan.workload.max_size > kProbedPayloads[1]));
}

}  // namespace

void probe_path(const Machine& machine, const Plan& plan, Nanos timeout, LinkPath& path, Observer& observer) {
  const Capabilities& transport = plan.workload.transport->capabilities;
  if (transport.uses_kernel_network()) return probe_with_segments(plan, timeout, path, observer);
  if (transport.crosses_network()) probe_with_messages(machine, plan, timeout, path);
}

void look_for_black_hole(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer) {
  if (!may_have_met_black_hole(plan, result)) return;
  LinkPath path;
  try {
    probe_path(machine, plan, std::min(plan.workload.timeout, kLongestWaitAfterFailure), path, observer);
  } catch (const Error&) {
    // Without evidence, the timeout stands as it was reported.
    return;
  }
  result.packet_sizes = path.probes;
  const std::optional<Finding> hole =
      black_hole_finding(path.probes, plan.workload.transport->capabilities.uses_kernel_network(), host_names(result));
  if (!hole) return;
  result.error->hint = hole->message + "; " + hole->remedy;
  // The hole explains the stall, and the packets that were resent into it.
  std::erase_if(result.findings, [](const Finding& finding) {
    return finding.code == "stall" || finding.code == "loss" || finding.code == "run-failed";
  });
  result.add({"run-failed", Severity::kError, result.error->message, "fix the MTU black hole", hole->subjects});
  result.add(*hole);
  result.explained_step.reset();
}

}  // namespace rackgauge
