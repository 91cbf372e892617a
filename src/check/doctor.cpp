#include "check/doctor.h"

#include <cerrno>

#include "base/cgroup_limits.h"
#include "base/socket.h"
#include "bench/limits.h"
#include "bench/plan_options.h"
#include "bench/run.h"
#include "check/counting.h"
#include "check/gpu_memory.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

using State = CheckResult::State;

constexpr uint64_t kTrialSize = 64;

CheckResult check_clock(const Clock& clock) {
  constexpr int kReadings = 100'000;
  const Nanos start = clock.now();
  Nanos end = start;
  for (int reading = 0; reading < kReadings; ++reading) end = clock.now();
  const std::string detail =
      fmt::format("{}, {} per reading", clock.source(), format_time(static_cast<double>(end - start) / kReadings));
  if (clock.uses_cycle_counter()) return {"clock", State::kOk, detail};
  return {"clock", State::kWarning, detail + "; the cycle counter is not invariant, or the kernel distrusts it",
          "results are still correct, but each timestamp takes longer; in a virtual machine, expose invtsc"};
}

CheckResult check_cpus(const Topology& topology, const CgroupLimits& cgroup_limits) {
  const CpuList& cpus = topology.available();
  const std::string detail = fmt::format("{} ({})", counted(cpus.size(), "CPU"), format_cpu_list(cpus));
  if (!cgroup_limits.can_run(cpus.size())) {
    return {"cpus", State::kWarning,
            fmt::format("{}, but a quota of {:g} CPUs; the kernel stalls all the workers if they exceed the quota",
                        detail, *cgroup_limits.cpus),
            "give the container whole CPUs (--cpuset-cpus) in place of a quota (--cpus)"};
  }
  if (cpus.size() < 2) {
    return {"cpus", State::kWarning, detail + "; if both ends run on this host, they must share one CPU",
            "allow more CPUs (taskset, or the container's CPU set)"};
  }
  return {"cpus", State::kOk,
          fmt::format("{}, enough for --threads {} with both ends on this host", detail, cpus.size() / 2)};
}

CheckResult check_governor(const Topology& topology, const SystemFiles& files) {
  const unsigned cpu = topology.available().front();
  const std::string governor = files.read_sys(fmt::format("devices/system/cpu/cpu{}/cpufreq/scaling_governor", cpu));
  if (governor.empty()) return {"frequency", State::kOk, "not managed by this kernel"};
  if (governor == "performance") return {"frequency", State::kOk, "governor performance"};
  return {"frequency", State::kWarning, fmt::format("governor {}, so latency changes with load", governor),
          "run 'cpupower frequency-set -g performance'"};
}

CheckResult check_open_files() {
  const uint64_t limit = raise_open_file_limit();
  constexpr uint64_t kNeeded = limits::kMaxThreads + limits::kMaxUnprovenConnections;
  if (limit >= kNeeded) return {"open files", State::kOk, fmt::format("up to {}", limit)};
  return {"open files", State::kWarning, fmt::format("up to {}, and tcp needs one for each thread", limit),
          fmt::format("raise the hard limit to {} (ulimit -Hn)", kNeeded)};
}

CheckResult check_listening(std::string name, const std::string& host, uint16_t port, std::string remedy) {
  const Address address = Address::resolve(host, port, Deadline::after(0)).front();
  if (listen_on(address).valid()) return {std::move(name), State::kOk, "can listen on " + host};
  const int error = errno;
  return {std::move(name), State::kWarning, fmt::format("cannot listen on {}: {}", host, errno_text(error)),
          std::move(remedy)};
}

CheckResult check_transport(const Machine& machine, const Transport& transport) {
  Plan plan;
  plan.workload = {.transport = &transport, .verify = !transport.simulated};
  plan.sizes.push_back(kTrialSize);
  plan.warmup = 10 * kMillisecond;
  plan.duration = 50 * kMillisecond;
  complete(plan);
  Observer silent;
  BenchResult run;
  run_bench(machine, plan, run, silent);
  const std::string name = fmt::format("transport {}", transport.name);
  if (run.status == Status::kInterrupted) throw Error(run.error->message, {}, ErrorKind::kInterrupted);
  if (run.error) return {name, State::kFailed, run.error->message, run.error->hint};
  const Distribution& response = run.steps.front().latencies().response;
  if (response.empty())
    return {name, State::kFailed, "no echo completed in 50 ms", "run doctor when the machine is less busy"};
  return {name, State::kOk,
          fmt::format("{}; a {}64 B echo takes {}", transport.summary, run.link_is_simulated ? "simulated " : "",
                      format_time(static_cast<double>(response.percentile(50))))};
}

// Returns whether the transport can be tried. Most machines have no adapter, which is no failure.
bool check_hardware(const Transport& transport, DoctorResult& result) {
  try {
    for (const HardwareNote& note : transport.describe_hardware()) {
      result.add({note.name, note.remedy.empty() ? State::kOk : State::kWarning, note.detail, note.remedy});
    }
    transport.probe({.max_size = kTrialSize});
    return true;
  } catch (const Error& error) {
    result.add({fmt::format("transport {}", transport.name), State::kWarning, error.what(), error.hint()});
    return false;
  }
}

}  // namespace

void check_machine(const SystemFiles& files, DoctorResult& result) {
  const Machine machine(files);
  result.add(check_clock(machine.clock));
  result.add(check_cpus(machine.topology, CgroupLimits::read(files)));
  result.add(check_governor(machine.topology, files));
  result.add(check_open_files());
  result.add(check_listening(fmt::format("port {}", kDefaultPort), "127.0.0.1", kDefaultPort,
                             "a server may be running already; to start a second server, give 'serve' another --port"));
  result.add(check_listening("IPv6", "::1", 0, "use IPv4 addresses, or set net.ipv6.conf.lo.disable_ipv6=0"));
  std::string registering;
  bool one_of_them_works = false;
  for (const Transport& transport : transports()) {
    const bool usable = check_hardware(transport, result);
    if (usable) result.add(check_transport(machine, transport));
    if (!transport.capabilities.registers_memory) continue;
    registering.append(registering.empty() ? "" : " and ").append(transport.name);
    one_of_them_works |= usable;
  }
  const std::string limit = memory::locked_memory_limit();
  const bool may_bite = one_of_them_works && limit != "unlimited";
  result.add({"locked memory", may_bite ? State::kWarning : State::kOk,
              fmt::format("{} for the buffers of {}", limit, registering),
              may_bite ? memory::kLockedMemoryRemedy : ""});
  check_gpu_memory(files, result);
  check_counting(files, result);
}

}  // namespace rackgauge
