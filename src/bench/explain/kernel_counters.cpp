#include "bench/explain/kernel_counters.h"

#include "base/cgroup_limits.h"

namespace rackgauge {
namespace {

using sources::number_after;
using sources::take_line;
using sources::take_number;
using sources::take_word;
using Values = std::vector<std::optional<double>>;

// The places of the values.
enum Counter : size_t {
  kCpu,
  kQueued,
  kWorstQueued,
  kSwitches,
  kInvoluntary,
  kFaults,
  kSteal,
  kThrottled,
  kInterrupts,
  kSegments,
  kRetransmits,
  kSpurious,
  kQdiscDrops,
  kDrops,
  kFirstRdma
};

constexpr std::array kNames = {"cpu_ns",
                               "run_queue_wait_ns",
                               "worst_run_queue_wait_ns",
                               "context_switches",
                               "involuntary_context_switches",
                               "page_faults",
                               "steal_ns",
                               "throttled_ns",
                               "interrupts",
                               "tcp_segments_sent",
                               "tcp_retransmits",
                               "tcp_spurious_retransmits",
                               "qdisc_drops",
                               "network_drops",
                               "rdma_cnp_sent",
                               "rdma_cnp_handled",
                               "rdma_ecn_marked",
                               "rdma_transmit_wait",
                               "rdma_retransmits",
                               "rdma_drops",
                               "rdma_packets_sent"};

constexpr auto kRdmaFiles = std::to_array<Named<size_t>>({
    {"hw_counters/np_cnp_sent", 0},
    {"hw_counters/rp_cnp_handled", 1},
    {"hw_counters/np_ecn_marked_roce_packets", 2},
    {"counters/port_xmit_wait", 3},
    {"hw_counters/packet_seq_err", 4},
    {"hw_counters/local_ack_timeout_err", 4},
    {"hw_counters/completer_retry_err", 4},
    {"counters/port_xmit_discards", 5},
    {"hw_counters/out_of_buffer", 5},
    {"counters/port_xmit_packets", 6},
    {"hw_counters/sent_pkts", 6},
});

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
  for (const char* name : kNames) counters.push_back({.name = name, .reason = reason});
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
}

EndCounters KernelCounters::describe() const {
  EndCounters counters = no_counters("the kernel does not count it, or /proc cannot be read");
  counters.resize(kNames.size());
  for (size_t index = 0; index < counters.size(); ++index) {
    std::string& reason = counters[index].reason;
    if (index == kThrottled && quota_cgroups_.empty()) reason = "no cgroup that we can see has a CPU quota";
    if (index <= kThrottled && end_.cpus.empty()) reason = "no worker at this end takes part";
    if (index >= kSegments && index < kDrops && !tcp_) reason = "the transport uses no TCP";
    if (index >= kSegments && !end_.uses_network) reason = "the transport uses no network";
    if (index >= kFirstRdma)
      reason = end_.uses_rdma ? "the adapter has no such counter" : "the transport uses no RDMA verbs";
  }
  return counters;
}

Values KernelCounters::read(const ThreadRegistry& workers) {
  Values values(kNames.size());
  if (!end_.cpus.empty()) read_workers(workers, values);
  if (!end_.cpus.empty()) read_throttling(values);
  read_host(values);
  if (end_.uses_network) read_network(values);
  if (end_.uses_rdma) read_rdma(values);
  return values;
}

void KernelCounters::read_workers(const ThreadRegistry& workers, Values& values) {
  const std::vector<ThreadUsage> threads = workers.threads();
  if (threads.empty()) std::fill_n(values.begin(), kSteal, 0);
  for (const ThreadUsage& first : threads) {
    const std::string task = fmt::format("/proc/self/task/{}/", first.id);
    add(values[kCpu], read_system_clock(cpu_clock_of(first.id)) - first.cpu);
    if (const std::optional<double> queued = field(in_.text_if_any(task, "schedstat"), 1)) {
      add(values[kQueued], queued, first.queued);
      values[kWorstQueued] = std::max(values[kWorstQueued].value_or(0), *queued - first.queued);
    }
    const std::string_view status = in_.text_if_any(task, "status");
    const std::optional<double> involuntary = number_after("nonvoluntary_ctxt_switches:", status);
    add(values[kInvoluntary], involuntary, first.involuntary_switches);
    add(values[kSwitches], involuntary, first.involuntary_switches);
    add(values[kSwitches], number_after("voluntary_ctxt_switches:", status), first.voluntary_switches);
    // After its name come its state, six other fields, and then minor faults; two later, major ones.
    const std::string_view stat = in_.text_if_any(task, "stat");
    add(values[kFaults], field(stat.substr(stat.rfind(')') + 1), 7), first.page_faults);
    add(values[kFaults], field(stat.substr(stat.rfind(')') + 1), 9));
  }
}

void KernelCounters::read_throttling(Values& values) {
  for (const std::filesystem::path& cgroup : quota_cgroups_) {
    // Version 2 counts microseconds, and version 1 nanoseconds.
    const std::string_view stat = in_.text_if_any(in_.sys, cgroup.native(), "/cpu.stat");
    add(values[kThrottled], sources::scaled(number_after("throttled_usec", stat), kMicrosecond));
    add(values[kThrottled], number_after("throttled_time", stat));
  }
}

void KernelCounters::read_host(Values& values) {
  for (std::string_view rest = in_.text_if_any(in_.proc, "stat"); !rest.empty();) {
    std::string_view line = take_line(rest);
    const std::string_view name = take_word(line);
    if (name == "intr") values[kInterrupts] = take_number(line);
    const std::optional<double> cpu = sources::to_number(sources::digits_after("cpu", name));
    if (cpu && std::ranges::count(end_.cpus, *cpu) > 0)
      add(values[kSteal], sources::scaled(field(line, 7), 1e9 / static_cast<double>(sysconf(_SC_CLK_TCK))));
  }
}

void KernelCounters::read_network(Values& values) {
  if (tcp_) {
    const TcpCounters::Totals totals = tcp_->read();
    values[kSegments] = totals.sent;
    values[kRetransmits] = totals.resent;
    values[kSpurious] = totals.spurious;
    values[kDrops] = values[kQdiscDrops] = totals.qdisc_drops;
  }
  for (std::string_view rest = in_.text_if_any(in_.proc, "net/dev"); !rest.empty();) {
    const std::string_view line = take_line(rest);
    const size_t colon = line.rfind(':');
    if (colon == std::string_view::npos) continue;
    for (const size_t column : {3, 11}) add(values[kDrops], field(line.substr(colon + 1), column));
  }
}

void KernelCounters::read_rdma(Values& values) {
  const std::string devices = in_.sys + "class/infiniband/";
  for (const std::string& device : end_.device.empty() ? in_.names_in(devices) : std::vector{end_.device}) {
    for (const std::string& port : in_.names_in(devices, device, "/ports")) {
      for (const auto& [file, place] : kRdmaFiles)
        add(values[kFirstRdma + place],
            sources::to_number(in_.text_if_any(devices, device, "/ports/", port, "/", file)));
    }
  }
}

}  // namespace rackgauge
