// Reads the host's CPUs, memory and settings.
#include <sys/timex.h>

#include "base/topology.h"
#include "base/units.h"
#include "check/node/registry.h"
#include "sources/scan.h"

namespace rackgauge::node {
namespace {

// Above any machine's memory, and so far below what overflows that sizes can be summed.
constexpr uint64_t kMostHostBytes = uint64_t{1} << 52;

std::optional<CpuList> read_cpu_list(Reader& in, const std::string& path) {
  const std::optional<std::string> text = in.text(path);
  if (!text) return std::nullopt;
  try {
    return text->empty() ? CpuList() : parse_cpu_list(*text);
  } catch (const Error&) {
    in.damaged(path, *text);
    return std::nullopt;
  }
}

// From a line such as "Node 0 MemTotal:  134182340 kB". None if the key is missing or its line is damaged.
std::optional<uint64_t> meminfo_bytes(std::string_view text, std::string_view key) {
  const size_t found = text.find(key);
  if (found == std::string_view::npos) return std::nullopt;
  text.remove_prefix(found + key.size());
  const std::optional<uint64_t> kibibytes = parse_number<uint64_t>(sources::take_word(text));
  if (!kibibytes || *kibibytes > kMostHostBytes / kKiB || sources::take_word(text) != "kB") return std::nullopt;
  return *kibibytes * kKiB;
}

void read_host_memory(Reader& in, HostState& host) {
  const std::string path = in.proc + "meminfo";
  const std::optional<std::string> text = in.text(path);
  if (!text) return;
  host.memory_bytes = meminfo_bytes(*text, "MemTotal:");
  host.corrupted_bytes = meminfo_bytes(*text, "HardwareCorrupted:");
  if (!host.memory_bytes || (!host.corrupted_bytes && text->find("HardwareCorrupted:") != std::string::npos))
    in.damaged(path, *text);
}

// The numbers of a folder's entries such as "node0", in rising order.
std::vector<unsigned> numbered_entries(std::span<const std::string> names, std::string_view prefix) {
  std::vector<unsigned> numbers;
  for (const std::string& name : names) {
    if (const auto number = parse_number<unsigned>(sources::digits_after(prefix, name))) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::vector<HostNumaNode> read_host_numa_nodes(Reader& in) {
  const std::string root = in.sys + "devices/system/node/";
  std::vector<HostNumaNode> nodes;
  for (const unsigned number : numbered_entries(in.names_in(root), "node")) {
    HostNumaNode& node = nodes.emplace_back(HostNumaNode{.number = number});
    const std::string folder = fmt::format("{}node{}/", root, number);
    if (const std::optional<CpuList> cpus = read_cpu_list(in, folder + "cpulist")) node.cpus = cpus->size();
    if (const std::optional<std::string> text = in.text(folder + "meminfo")) {
      node.memory_bytes = meminfo_bytes(*text, "MemTotal:");
      if (!node.memory_bytes) in.damaged(folder + "meminfo", *text);
    }
  }
  return nodes;
}

Dimm read_dimm(Reader& in, const std::string& folder, const std::string& name, bool may_have_errors) {
  in.purpose({"host-memory"});
  Dimm dimm{.label = in.text_if_any(folder + "dimm_label").value_or("")};
  if (dimm.label.empty()) dimm.label = name;
  if (const std::optional<uint64_t> mebibytes = in.count(folder + "size")) {
    *mebibytes <= kMostHostBytes / kMiB ? void(dimm.size_bytes = *mebibytes * kMiB)
                                        : in.damaged(folder + "size", std::to_string(*mebibytes));
  }
  in.purpose({"edac"});
  dimm.has_errors =
      may_have_errors && (in.count(folder + "dimm_ue_count") > 0U || in.count(folder + "dimm_ce_count") > 0U);
  return dimm;
}

std::vector<MemoryController> read_memory_controllers(Reader& in) {
  const std::string root = in.sys + "devices/system/edac/mc/";
  std::vector<MemoryController> controllers;
  in.purpose({"edac"});
  for (const unsigned number : numbered_entries(in.names_in(root), "mc")) {
    MemoryController& controller = controllers.emplace_back(MemoryController{.name = fmt::format("mc{}", number)});
    const std::string folder = root + controller.name + '/';
    controller.model = in.text_if_any(folder + "mc_name").value_or("");
    bool has_errors = false;
    for (const char* counter : {"ue_count", "ce_count"}) {
      const std::optional<uint64_t> count = in.count(folder + counter);
      if (count) controller.errors[counter] = *count;
      has_errors |= count > 0U;
    }
    const std::vector<std::string> names = in.names_in(folder);
    for (const char* prefix : {"dimm", "rank"}) {
      for (const unsigned slot : numbered_entries(names, prefix)) {
        const std::string name = fmt::format("{}{}", prefix, slot);
        Dimm dimm = read_dimm(in, folder + name + '/', name, has_errors);
        if (dimm.size_bytes != 0U) controller.dimms.push_back(std::move(dimm));
      }
    }
  }
  return controllers;
}

// A setting that is one word.
std::string read_setting(Reader& in, const std::string& path) {
  constexpr size_t kLongestWord = 32;
  const std::optional<std::string> text = in.text(path);
  if (!text) return {};
  const auto is_plain = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (!text->empty() && text->size() <= kLongestWord && std::ranges::all_of(*text, is_plain)) return *text;
  in.damaged(path, *text);
  return {};
}

// None of these files asks a CPU for its frequency, which would take milliseconds for each.
std::vector<GovernorGroup> read_governors(Reader& in, const CpuList& cpus) {
  std::map<std::pair<std::string, std::string>, CpuList> groups;
  for (const unsigned cpu : cpus) {
    const std::string folder = fmt::format("{}devices/system/cpu/cpu{}/cpufreq/", in.sys, cpu);
    const std::string governor = read_setting(in, folder + "scaling_governor");
    const std::string preference =
        governor == "powersave" ? in.text_if_any(folder + "energy_performance_preference").value_or("") : "";
    if (!governor.empty()) groups[{governor, preference}].push_back(cpu);
  }
  std::vector<GovernorGroup> governors;
  governors.reserve(groups.size());
  for (const auto& [how, members] : groups) governors.push_back({how.first, how.second, format_cpu_list(members)});
  return governors;
}

// As timedatectl does, this goes by the bound on the clock's error, which grows to 16 s once no daemon renews it.
// STA_UNSYNC would mislead, since chrony leaves it set unless it also keeps the RTC.
std::optional<bool> read_time_sync() {
  constexpr long kUnboundedErrorMicroseconds = 16'000'000;
  timex clock{};
  if (adjtimex(&clock) < 0) return std::nullopt;
  return clock.maxerror < kUnboundedErrorMicroseconds;
}

}  // namespace

HostState probe_host(Reader& in) {
  HostState host;
  in.purpose({"firmware"});
  host.kernel = in.text(in.proc + "sys/kernel/osrelease").value_or("");
  host.bios = in.text(in.sys + "class/dmi/id/bios_version").value_or("");

  in.purpose({"host-memory"});
  const std::string cpu_folder = in.sys + "devices/system/cpu/";
  const std::optional<CpuList> online = read_cpu_list(in, cpu_folder + "online");
  if (online) online->empty() ? in.damaged(cpu_folder + "online", "") : void(host.cpus = online->size());
  read_host_memory(in, host);
  host.numa_nodes = read_host_numa_nodes(in);
  host.memory_controllers = read_memory_controllers(in);

  in.purpose({"governor"});
  host.governors = read_governors(in, host.cpus ? *online : numbered_entries(in.names_in(cpu_folder), "cpu"));
  in.purpose({"clock-source"});
  host.clock_source = read_setting(in, in.sys + "devices/system/clocksource/clocksource0/current_clocksource");
  in.purpose({"numa-balancing"});
  host.numa_balancing = in.count(in.proc + "sys/kernel/numa_balancing");
  if (!in.known.is_copy) host.is_time_synchronized = read_time_sync();
  return host;
}

}  // namespace rackgauge::node
