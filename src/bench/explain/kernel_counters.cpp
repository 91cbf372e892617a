#include "bench/explain/kernel_counters.h"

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
  kSwitches,
  kInvoluntary,
  kFaults,
  kSteal,
  kInterrupts,
  kRetransmits,
  kDrops,
  kFirstRdma
};

constexpr std::array kNames = {"cpu_ns",
                               "run_queue_wait_ns",
                               "context_switches",
                               "involuntary_context_switches",
                               "page_faults",
                               "steal_ns",
                               "interrupts",
                               "tcp_retransmits",
                               "network_drops",
                               "rdma_cnp_sent",
                               "rdma_cnp_handled",
                               "rdma_ecn_marked",
                               "rdma_transmit_wait",
                               "rdma_retransmits",
                               "rdma_drops"};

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

EndCounters KernelCounters::describe() const {
  EndCounters counters = no_counters("the kernel does not count it, or /proc cannot be read");
  counters.resize(kNames.size());
  for (size_t index = 0; index < counters.size(); ++index) {
    std::string& reason = counters[index].reason;
    if (index <= kSteal && end_.cpus.empty()) reason = "no worker at this end takes part";
    if (index >= kRetransmits && !end_.uses_network) reason = "the transport uses no network";
    if (index >= kFirstRdma)
      reason = end_.uses_rdma ? "the adapter has no such counter" : "the transport uses no RDMA verbs";
  }
  return counters;
}

Values KernelCounters::read(const Roster& workers) {
  Values values(kNames.size());
  if (!end_.cpus.empty()) read_workers(workers, values);
  read_host(values);
  if (end_.uses_network) read_network(values);
  if (end_.uses_rdma) read_rdma(values);
  return values;
}

void KernelCounters::read_workers(const Roster& workers, Values& values) {
  const std::vector<ThreadUsage> threads = workers.threads();
  if (threads.empty()) std::fill_n(values.begin(), kSteal, 0);
  for (const ThreadUsage& first : threads) {
    const std::string task = fmt::format("/proc/self/task/{}/", first.id);
    add(values[kCpu], read_system_clock(cpu_clock_of(first.id)) - first.cpu);
    add(values[kQueued], field(in_.text_if_any(task, "schedstat"), 1), first.queued);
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
  for (std::string_view rest = in_.text_if_any(in_.proc, "net/snmp"); !rest.empty();) {
    std::string_view names = take_line(rest);
    std::string_view numbers = take_line(rest);
    for (std::string_view name; !(name = take_word(names)).empty();) {
      const std::optional<double> number = take_number(numbers);
      if (name == "RetransSegs") values[kRetransmits] = number;
    }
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
