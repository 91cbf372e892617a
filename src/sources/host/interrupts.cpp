#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr MetricFamily kInterrupts{"node_interrupts_total", kCounter,
                                   "Interrupts of each kind on each CPU that had any"};

// Takes the heading of /proc/interrupts or /proc/softirqs, and gives the number of each column's CPU.
std::vector<std::string_view> take_cpu_heading(std::string_view& rest) {
  std::vector<std::string_view> cpus;
  std::string_view line = take_line(rest);
  for (std::string_view cpu; !(cpu = digits_after("CPU", take_word(line))).empty();) cpus.push_back(cpu);
  return cpus;
}

}  // namespace

void read_interrupts(ScrapeContext& in) {
  std::string_view rest = in.text(in.proc, "interrupts");
  const std::vector<std::string_view> cpus = take_cpu_heading(rest);
  std::vector<std::optional<double>> counts(cpus.size());
  while (!rest.empty() && !cpus.empty()) {
    std::string_view line = take_line(rest);
    const std::string_view type = trim(take_until(line, ':'));
    for (std::optional<double>& count : counts) count = take_number(line);
    // A numbered interrupt names its controller and then its devices. The others have a description, except totals.
    const bool is_numbered = to_number(type).has_value();
    if (trim(line).empty()) continue;
    const std::string_view info = is_numbered ? take_word(line) : "";
    std::string words;
    for (std::string_view word; !(word = take_word(line)).empty();) words.append(words.empty() ? "" : " ").append(word);
    for (size_t column = 0; column < cpus.size(); ++column) {
      // Zeros are left out, since a large host has hundreds of thousands.
      if (counts[column] == 0) continue;
      in.add(kInterrupts,
             {{"cpu", cpus[column]},
              {"devices", is_numbered ? std::string_view(words) : ""},
              {"info", is_numbered ? info : std::string_view(words)},
              {"type", type}},
             counts[column]);
    }
  }
}

void read_softirqs(ScrapeContext& in) {
  std::string_view rest = in.text(in.proc, "softirqs");
  const std::vector<std::string_view> cpus = take_cpu_heading(rest);
  while (!rest.empty()) {
    std::string_view line = take_line(rest);
    const std::string_view type = trim(take_until(line, ':'));
    for (const std::string_view cpu : cpus) {
      in.add({"node_softirqs_functions_total", kCounter, "Softirqs of each kind on each CPU"},
             {{"cpu", cpu}, {"type", type}}, take_number(line));
    }
  }
}

}  // namespace rackgauge::sources
