#include <map>

#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

// In the order of /proc/stat. The last two are also part of the first two.
constexpr std::array<std::string_view, 10> kModes = {"user", "nice",    "system", "idle", "iowait",
                                                     "irq",  "softirq", "steal",  "user", "nice"};
constexpr size_t kIdle = 3;
constexpr size_t kFirstGuest = 8;
constexpr double kRestartSeconds = 3;

using Ticks = std::array<double, kModes.size()>;

constexpr MetricFamily kCpu{"node_cpu_seconds_total", kCounter, "Time of each CPU in each mode"};
constexpr MetricFamily kGuest{"node_cpu_guest_seconds_total", kCounter, "Time of each CPU in virtual machines"};
constexpr MetricFamily kSocket{"rackgauge_socket_cpu_seconds_total", kCounter,
                               "Time of each socket's CPUs in each mode"};
constexpr MetricFamily kHost{"rackgauge_host_cpu_seconds_total", kCounter, "Time of all CPUs in each mode"};
constexpr MetricFamily kPlace{"rackgauge_cpu_topology_info", kGauge, "The core and socket of each online CPU"};

constexpr auto kOthers = std::to_array<Named<MetricFamily>>({
    {"intr", {"node_intr_total", kCounter, "Interrupts"}},
    {"ctxt", {"node_context_switches_total", kCounter, "Context switches"}},
    {"btime", {"node_boot_time_seconds", kGauge, "The Unix time of the boot"}},
    {"processes", {"node_forks_total", kCounter, "Processes and threads started"}},
    {"procs_running", {"node_procs_running", kGauge, "Threads that can run"}},
    {"procs_blocked", {"node_procs_blocked", kGauge, "Threads that wait for I/O"}},
});

class CpuTime {
 public:
  void operator()(ScrapeContext& in) {
    text_ = in.text(in.proc, "stat");
    for (std::string_view rest = text_; !rest.empty();) {
      std::string_view line = take_line(rest);
      const std::string_view name = take_word(line);
      if (const std::string_view number = digits_after("cpu", name); !number.empty()) add_cpu(number, line, in);
      const auto* const other = std::ranges::find(kOthers, name, &Named<MetricFamily>::name);
      if (other != kOthers.end()) in.add(other->value, take_number(line));
    }
    if (text_.empty() || sockets_.empty()) return;
    for (size_t mode = 0; mode < kFirstGuest; ++mode) {
      double total = 0;
      for (const auto& [socket, ticks] : sockets_) {
        if (!socket.empty()) in.add(kSocket, {{"mode", kModes[mode]}, {"socket", socket}}, ticks[mode] / tick_rate_);
        total += ticks[mode];
      }
      in.add(kHost, {{"mode", kModes[mode]}}, total / tick_rate_);
    }
  }

 private:
  struct Cpu {
    std::string core;
    std::string socket;
    Ticks ticks{};
  };

  // Sums grow by each CPU's gains, so they do not fall when one goes offline.
  void add_cpu(std::string_view number, std::string_view line, ScrapeContext& in) {
    Ticks now{};
    size_t modes = 0;
    for (std::optional<double> ticks; modes < now.size() && (ticks = take_number(line));) now[modes++] = *ticks;
    if (modes <= kIdle)
      return in.note(SourceState::kFailed, fmt::format("{}stat has a broken line for CPU {}", in.proc, number));
    const auto [found, is_new] = cpus_.try_emplace(std::string(number));
    Cpu& cpu = found->second;
    if (is_new) {
      cpu.core = in.text(in.sys, "devices/system/cpu/cpu", number, "/topology/core_id");
      cpu.socket = in.text(in.sys, "devices/system/cpu/cpu", number, "/topology/physical_package_id");
    }
    // The kernel moves small amounts back and forth between idle and iowait. Only a large fall is a restart.
    const bool has_restarted = cpu.ticks[kIdle] - now[kIdle] >= kRestartSeconds * tick_rate_;
    Ticks& sum = sockets_[cpu.socket];
    for (size_t mode = 0; mode < modes; ++mode) {
      if (has_restarted && now[mode] < cpu.ticks[mode]) cpu.ticks[mode] = 0;
      const double gain = std::max(now[mode] - cpu.ticks[mode], 0.0);
      cpu.ticks[mode] += gain;
      sum[mode] += gain;
      in.add(mode < kFirstGuest ? kCpu : kGuest, {{"cpu", number}, {"mode", kModes[mode]}},
             cpu.ticks[mode] / tick_rate_);
    }
    if (!cpu.socket.empty()) in.add(kPlace, {{"core", cpu.core}, {"cpu", number}, {"socket", cpu.socket}}, 1);
  }

  double tick_rate_ = static_cast<double>(sysconf(_SC_CLK_TCK));
  std::string text_;
  std::unordered_map<std::string, Cpu> cpus_;
  std::map<std::string, Ticks> sockets_;
};

}  // namespace

Source cpu_time(const Settings& /*settings*/) { return CpuTime(); }

}  // namespace rackgauge::sources
