// All that a drop-in prints, in its order. Whatever is not the original's goes to standard error.
#include "view/text/print.h"

#include "compat/tables.h"

namespace rackgauge::compat {
namespace {

// The parts of the output, for Terminal::is_new().
enum Part : uint8_t { kWaiting, kPreamble, kFirstRow };

void print_samples(const DropInPlan& plan, std::span<const Nanos> samples, const Terminal& terminal) {
  constexpr size_t kBytesPerWrite = 64 * kKiB;
  std::string text = "#, usec\n";
  for (size_t number = 1; const Nanos sample : samples) {
    fmt::format_to(std::back_inserter(text), "{}, {:g}\n", number++, plan.convention.in_column(sample));
    if (text.size() >= kBytesPerWrite) terminal.print(std::exchange(text, {}));
  }
  terminal.print(text);
}

void print_row(const DropInPlan& plan, const Row& row, bool is_first, const Terminal& terminal) {
  const Format& format = plan.format;
  const bool in_full = format.only == OutputFilter::kEverything;
  if (is_first && in_full) terminal.print(heading_line(format, row.table));
  if (format.lists_unsorted) print_samples(plan, row.samples, terminal);
  if (format.lists_sorted) {
    std::vector<Nanos> sorted = row.samples;
    std::ranges::sort(sorted);
    print_samples(plan, sorted, terminal);
  }
  if (format.lists_samples() && in_full) terminal.print(rule_line() + heading_line(format, row.table));
  terminal.print(row_line(format, row));
  if (row.lost > 0) {
    terminal.warn(fmt::format("rackgauge: lost {}; the row's count, rates and times are of those that arrived\n",
                              counted(row.lost, "datagram")));
  }
  terminal.warn(row.caveats);
  if (format.has_cpu_util && !row.cpu_util)
    terminal.warn(
        "rackgauge: /proc/stat counted no user or idle time in the window, so CPU_Util is not a measurement\n");
}

void print_remarks(const DropInPlan& plan, const DropInResult& result, const Terminal& terminal) {
  const auto remark = [&](const std::string& text) { terminal.warn(fmt::format("rackgauge: {}\n", text)); };
  if (result.link) {
    for (const std::string& text : plan.notices) remark(text);
    // A path has LIDs in place of GIDs when its packets have no global route header.
    if (!plan.global_route_flags.empty() && link_fact(*result.link, "lid")) {
      remark(unapplied_notice(fmt::to_string(fmt::join(plan.global_route_flags, ", ")),
                              "without -x, packets within an InfiniBand subnet have no global route header"));
    }
  }
  for (const std::string& text : result.remarks) remark(text);
  if (!result.link) return;
  // A socket's facts are left to the JSON: loopback's MTU is the default size, by which scripts look for the row.
  const bool has_adapter = plan.bench.workload.transport->capabilities.devices == DeviceKind::kAdapter;
  if (has_adapter && plan.format.only == OutputFilter::kEverything) remark(link_text(result.link->entries));
  if (result.link->simulated) remark("these figures are simulated: a stand-in library took the place of the hardware");
  // These two lines are perftest's, with its two spaces.
  if (result.missed_bandwidth) terminal.warn("Error: BW result is below bw limit\n");
  if (result.missed_mpps) terminal.warn("Error: Msg rate  is below msg_rate limit\n");
  if (plan.has_limits() && result.rows.empty()) remark("no row was measured, so the limits are not met");
}

}  // namespace

void print(const DropInPlan& plan, const DropInResult& result, Terminal& terminal) {
  const Format& format = plan.format;
  const bool in_full = format.only == OutputFilter::kEverything;
  if (result.has_waited && terminal.is_new(kWaiting) && in_full)
    terminal.print(fmt::format("\n{0:*<36}\n* Waiting for client to connect... *\n{0:*<36}\n", ""));
  if (result.link && terminal.is_new(kPreamble) && in_full)
    terminal.print(gpu_lines(*result.link) + preamble(format, plan.bench.workload.transport->name, *result.link));
  // A long list takes longer to print than a server waits between steps, so lists come after the run.
  if (format.lists_samples() && !terminal.result_is_final) return;
  for (size_t number = result.rows_so_far - result.rows.size(); const Row& row : result.rows) {
    if (terminal.is_new(kFirstRow + number)) print_row(plan, row, number == 0, terminal);
    ++number;
  }
  if (!terminal.result_is_final) return;
  if (!result.rows.empty() && in_full) terminal.print(rule_line());
  print_remarks(plan, result, terminal);
}

}  // namespace rackgauge::compat
