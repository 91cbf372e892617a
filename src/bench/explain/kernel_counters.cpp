#include "bench/explain/kernel_counters.h"

#include "base/cgroup_limits.h"
#include "transport/registry.h"

namespace rackgauge {

namespace {

using sources::number_after;
using sources::take_line;
using sources::take_number;
using sources::take_word;

// What an end must have for a counter to apply to it.
enum class Needs { kNothing, kWorkers, kQuota, kTcp, kNetwork };

constexpr auto kKernelCounters = std::to_array<Named<Needs>>({
    {"cpu_ns", Needs::kWorkers},
    {"run_queue_wait_ns", Needs::kWorkers},
    {"worst_run_queue_wait_ns", Needs::kWorkers},
    {"context_switches", Needs::kWorkers},
    {"involuntary_context_switches", Needs::kWorkers},
    {"page_faults", Needs::kWorkers},
    {"steal_ns", Needs::kWorkers},
    {"throttled_ns", Needs::kQuota},
    {"interrupts", Needs::kNothing},
    {"tcp_segments_sent", Needs::kTcp},
    {"tcp_retransmits", Needs::kTcp},
    {"tcp_spurious_retransmits", Needs::kTcp},
    {"qdisc_drops", Needs::kTcp},
    {"network_drops", Needs::kNetwork},
});

// The device counters of all transports, so that every result has the same keys. Each comes with the reason why a
// transport that does not declare it has no value.
const std::vector<Named<std::string_view>>& device_counters() {
  static const std::vector kAll = [] {
    std::vector<Named<std::string_view>> all;
    for (const Transport& transport : transports()) {
      for (const DeviceCounter& counter : transport.counters.table) {
        if (std::ranges::count(all, counter.name, &Named<std::string_view>::name) == 0)
          all.push_back({counter.name, transport.counters.reason_elsewhere});
      }
    }
    return all;
  }();
  return kAll;
}

const DeviceCounter* find_counter(const Transport& transport, std::string_view name) {
  const auto counter = std::ranges::find(transport.counters.table, name, &DeviceCounter::name);
  return counter == transport.counters.table.end() ? nullptr : &*counter;
}

void add(std::optional<double>& sum, std::optional<double> value, double less = 0) {
  if (value) sum = sum.value_or(0) + *value - less;
}

std::optional<double> field(std::string_view words, size_t index) {
  for (; index > 0; --index) take_word(words);
  return take_number(words);
}

// The kernel's name for that thread's CPU time, as pthread_getcpuclockid makes it.
clockid_t cpu_clock_of(pid_t thread) { return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6U); }

}  // namespace

EndCounters no_counters(const std::string& reason) {
  EndCounters counters;
  for (const auto& counter : kKernelCounters) counters.push_back({.name = std::string(counter.name), .reason = reason});
  for (const auto& counter : device_counters())
    counters.push_back({.name = std::string(counter.name), .reason = reason});
  for (const char* name : {"cycles", "instructions", "cache_misses"})
    counters.push_back({.name = name, .reason = reason});
  return counters;
}

std::optional<double> total_of(const EndCounters& counters, std::string_view name) {
  const auto figure = std::ranges::find(counters, name, &CounterFigure::name);
  return figure == counters.end() ? std::nullopt : figure->total;
}

KernelCounters::KernelCounters(const CountedEnd& end)
    : end_(end), in_(end.files), quota_cgroups_(CgroupLimits::read(end.files).quota_cgroups) {
  if (!end.tcp_sockets.empty()) tcp_.emplace(end.tcp_sockets);
  const DeviceCounters& counters = end.transport->counters;
  if (!counters.table.empty()) port_folders_ = counters.port_folders(end.files, end.device);
}

EndCounters KernelCounters::describe() const {
  const auto reason_for = [&](Needs needs) {
    if ((needs == Needs::kWorkers || needs == Needs::kQuota) && end_.cpus.empty())
      return "no worker at this end takes part";
    if (needs == Needs::kQuota && quota_cgroups_.empty()) return "no visible cgroup has a CPU quota";
    if ((needs == Needs::kTcp || needs == Needs::kNetwork) && !end_.transport->capabilities.crosses_network())
      return "the transport uses no network";
    if (needs == Needs::kTcp && !tcp_) return "the transport uses no TCP";
    return "the kernel has no such counter, or /proc cannot be read";
  };
  EndCounters counters;
  for (const auto& counter : kKernelCounters)
    counters.push_back({.name = std::string(counter.name), .reason = reason_for(counter.value)});
  for (const auto& [name, reason_elsewhere] : device_counters()) {
    const bool declared = find_counter(*end_.transport, name) != nullptr;
    counters.push_back({.name = std::string(name),
                        .reason = std::string(declared ? "the adapter has no such counter" : reason_elsewhere)});
  }
  return counters;
}

std::vector<std::optional<double>> KernelCounters::read(const ThreadRegistry& workers) {
  Totals totals;
  if (!end_.cpus.empty()) read_workers(workers, totals);
  if (!end_.cpus.empty()) read_throttling(totals);
  read_host(totals);
  if (end_.transport->capabilities.crosses_network()) read_network(totals);
  std::vector<std::optional<double>> values = in_order(totals);
  for (const auto& counter : device_counters()) values.push_back(read_device(counter.name));
  return values;
}

std::vector<std::optional<double>> KernelCounters::read_quickly(std::span<const ThreadUsage> first,
                                                                std::span<const ThreadUsage> latest) {
  Totals totals;
  for (size_t index = 0; index < std::min(first.size(), latest.size()); ++index) {
    const auto gain = [&](int64_t ThreadUsage::*count) {
      return static_cast<double>(latest[index].*count - first[index].*count);
    };
    add(totals["cpu_ns"], gain(&ThreadUsage::cpu));
    add(totals["run_queue_wait_ns"], gain(&ThreadUsage::queued));
    totals["worst_run_queue_wait_ns"] =
        std::max(totals["worst_run_queue_wait_ns"].value_or(0), gain(&ThreadUsage::queued));
    add(totals["context_switches"], gain(&ThreadUsage::voluntary_switches) + gain(&ThreadUsage::involuntary_switches));
    add(totals["involuntary_context_switches"], gain(&ThreadUsage::involuntary_switches));
    add(totals["page_faults"], gain(&ThreadUsage::page_faults));
  }
  if (tcp_) set_tcp(tcp_->read_sockets(), totals);
  return in_order(totals);
}

std::vector<std::optional<double>> KernelCounters::in_order(Totals& totals) {
  std::vector<std::optional<double>> values;
  values.reserve(kKernelCounters.size() + device_counters().size());
  for (const auto& counter : kKernelCounters) values.push_back(totals[counter.name]);
  return values;
}

void KernelCounters::set_tcp(const TcpCounters::Totals& tcp, Totals& totals) {
  totals["tcp_segments_sent"] = tcp.sent;
  totals["tcp_retransmits"] = tcp.resent;
  totals["tcp_spurious_retransmits"] = tcp.spurious;
  totals["network_drops"] = totals["qdisc_drops"] = tcp.qdisc_drops;
}

void KernelCounters::read_workers(const ThreadRegistry& workers, Totals& totals) {
  const std::vector<ThreadUsage> threads = workers.threads();
  if (threads.empty()) {
    for (const char* name : {"cpu_ns", "run_queue_wait_ns", "worst_run_queue_wait_ns", "context_switches",
                             "involuntary_context_switches", "page_faults"})
      totals[name] = 0;
  }
  for (const ThreadUsage& first : threads) {
    const std::string task = fmt::format("/proc/self/task/{}/", first.id);
    add(totals["cpu_ns"], read_system_clock(cpu_clock_of(first.id)) - first.cpu);
    if (const std::optional<double> queued = field(in_.text_if_any(task, "schedstat"), 1)) {
      add(totals["run_queue_wait_ns"], queued, first.queued);
      totals["worst_run_queue_wait_ns"] =
          std::max(totals["worst_run_queue_wait_ns"].value_or(0), *queued - first.queued);
    }
    const std::string_view status = in_.text_if_any(task, "status");
    const std::optional<double> involuntary = number_after("nonvoluntary_ctxt_switches:", status);
    add(totals["involuntary_context_switches"], involuntary, first.involuntary_switches);
    add(totals["context_switches"], involuntary, first.involuntary_switches);
    add(totals["context_switches"], number_after("voluntary_ctxt_switches:", status), first.voluntary_switches);
    // After its name come its state, six other fields, and then minor faults; two later, major ones.
    const std::string_view stat = in_.text_if_any(task, "stat");
    add(totals["page_faults"], field(stat.substr(stat.rfind(')') + 1), 7), first.page_faults);
    add(totals["page_faults"], field(stat.substr(stat.rfind(')') + 1), 9));
  }
}

void KernelCounters::read_throttling(Totals& totals) {
  for (const std::filesystem::path& cgroup : quota_cgroups_) {
    // Version 2 counts microseconds, and version 1 nanoseconds.
    const std::string_view stat = in_.text_if_any(in_.sys, cgroup.native(), "/cpu.stat");
    add(totals["throttled_ns"], sources::scaled(number_after("throttled_usec", stat), kMicrosecond));
    add(totals["throttled_ns"], number_after("throttled_time", stat));
  }
}

void KernelCounters::read_host(Totals& totals) {
  for (std::string_view rest = in_.text_if_any(in_.proc, "stat"); !rest.empty();) {
    std::string_view line = take_line(rest);
    const std::string_view name = take_word(line);
    if (name == "intr") totals["interrupts"] = take_number(line);
    const std::optional<double> cpu = sources::to_number(sources::digits_after("cpu", name));
    if (cpu && std::ranges::count(end_.cpus, *cpu) > 0)
      add(totals["steal_ns"], sources::scaled(field(line, 7), 1e9 / static_cast<double>(sysconf(_SC_CLK_TCK))));
  }
}

void KernelCounters::read_network(Totals& totals) {
  if (tcp_) set_tcp(tcp_->read(), totals);
  for (std::string_view rest = in_.text_if_any(in_.proc, "net/dev"); !rest.empty();) {
    const std::string_view line = take_line(rest);
    const size_t colon = line.rfind(':');
    if (colon == std::string_view::npos) continue;
    for (const size_t column : {3, 11}) add(totals["network_drops"], field(line.substr(colon + 1), column));
  }
}

std::optional<double> KernelCounters::read_device(std::string_view name) {
  const DeviceCounter* const counter = find_counter(*end_.transport, name);
  if (counter == nullptr) return std::nullopt;
  std::optional<double> sum;
  for (const std::string& folder : port_folders_) {
    for (std::string_view names : counter->files) {
      // Names with '|' between them count the same events, so only the first that exists is read.
      std::optional<double> value;
      while (!value && !names.empty())
        value = sources::to_number(in_.text_if_any(folder, sources::take_until(names, '|')));
      add(sum, value);
    }
  }
  return sum;
}

}  // namespace rackgauge
