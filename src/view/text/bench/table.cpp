#include "view/text/bench/table.h"

#include <fmt/format.h>

#include "base/units.h"

namespace rackgauge {
namespace {

constexpr std::string_view kRowLayout = "{:>4} {:>9} {:>9} {:>10} {:>11} {:>8} {:>8} {:>8} {:>8}  {}";
constexpr size_t kMostWorkersListed = 16;

std::string load_in_words(const Plan& plan) {
  const Workload& workload = plan.workload;
  std::string words = fmt::format("{} over {}, {}, {} in flight{}", name_of(kOps, workload.op),
                                  workload.transport->name, counted(workload.threads, "thread"),
                                  workload.depth == 1 ? "1" : fmt::format("up to {}", workload.depth),
                                  workload.threads == 1 ? "" : " each");
  if (plan.procedure != Procedure::kSingle || !plan.rates.empty())
    words += fmt::format(", {} arrivals", plan.arrival.to_string());
  if (workload.bidirectional) words += ", in both directions, added up";
  if (workload.verify) words += ", verified";
  return words;
}

std::string ends_in_words(const RunResult& run) {
  std::string words = fmt::format("client on CPU {}", format_cpu_list(run.placement.client));
  if (run.peer) {
    words += run.peer->own_process ? fmt::format("; own peer (pid {})", *run.peer->own_process)
                                   : fmt::format("; peer {} ({})", run.peer->address, run.peer->host->name);
  }
  if (!run.placement.server.empty()) words += " on CPU " + format_cpu_list(run.placement.server);
  return fmt::format("{}; timed with {}", words, run.clock_source);
}

std::string cell(const std::optional<Summary>& summary, std::string_view statistic) {
  const auto index = std::ranges::find(kStatisticNames, statistic) - kStatisticNames.begin();
  return summary ? format_time((*summary)[index]) : "-";
}

std::string percentile_table(const StepResult& step, Style style) {
  std::string titles = fmt::format("{:<9}", "");
  for (const std::string_view name : kStatisticNames) titles += fmt::format(" {:>8}", name);
  const auto row = [](std::string_view label, const Distribution& distribution, std::string_view meaning) {
    const std::optional<Summary> summary = summarise(distribution);
    std::string text = fmt::format("{:<9}", label);
    for (const std::string_view name : kStatisticNames) text += fmt::format(" {:>8}", cell(summary, name));
    return fmt::format("{}  {}\n", text, meaning);
  };
  std::string text = style.bold(titles) + '\n';
  if (!step.request.rate) return text + row("response", step.latencies.response, "posted to completed");
  return text + row("response", step.latencies.response, "due to completed") +
         row("service", step.latencies.service, "posted to completed") +
         row("lag", step.latencies.lag, "due to posted");
}

std::string worker_table(const StepResult& step, Style style) {
  if (step.workers.size() > kMostWorkersListed) return "Each worker's figures are in the --json result.\n";
  constexpr std::string_view kLayout = "{:>7} {:>5} {:>10} {:>8} {:>8} {:>8}";
  std::string text = style.bold(fmt::format(kLayout, "worker", "CPU", "achieved/s", "p50", "p99", "max")) + '\n';
  for (size_t index = 0; index < step.workers.size(); ++index) {
    const WorkerResult& worker = step.workers[index];
    text += fmt::format(kLayout, fmt::format("{}{}", worker.at_peer ? "peer " : "", index), worker.cpu,
                        format_rate(static_cast<double>(worker.ops) / to_seconds(step.window)),
                        cell(worker.response, "p50"), cell(worker.response, "p99"), cell(worker.response, "max")) +
            '\n';
  }
  return text;
}

}  // namespace

std::string table_heading(const RunResult& run, Style style) {
  std::string text = fmt::format("{}\n{}\n", style.bold(load_in_words(run.plan)), ends_in_words(run));
  if (!run.link.entries.empty()) text += link_in_words(run.link) + '\n';
  if (run.plan.workload.completion_source() == CompletionSource::kDirectAccess) {
    text += "These are direct accesses: this CPU reads or writes the peer's memory, and the peer takes no part.\n";
  }
  const std::string_view legend =
      run.plan.timed ? "----- response time, from due -----" : "------ not timed (--bw-only) ------";
  return text + fmt::format("\n{:>83}\n", legend) +
         style.bold(fmt::format(kRowLayout, "step", "size", "target/s", "achieved/s", "bandwidth", "p50", "p99",
                                "p99.9", "max", "flags")) +
         '\n';
}

std::string table_row(size_t number, const StepResult& step, Style style) {
  const std::optional<Summary> response = summarise(step.latencies.response);
  const std::optional<double> target = step.target_ops_per_s();
  std::string row = fmt::format(kRowLayout, number, format_size(step.request.size),
                                target ? format_rate(*target) : "unpaced", format_rate(step.ops_per_s()),
                                format_bandwidth(step.bytes_per_s()), cell(response, "p50"), cell(response, "p99"),
                                cell(response, "p99.9"), cell(response, "max"), style.caution(flag_names(step, " ")));
  row.erase(row.find_last_not_of(' ') + 1);
  return row + '\n';
}

std::string step_details(const StepResult& step, Style style) {
  std::string text = fmt::format("{} in a window of {:.6g} s: {}.", counted(step.ops, "operation"),
                                 to_seconds(step.window), format_bit_rate(step.bytes_per_s()));
  if (step.intervals.size() > 1) {
    const IntervalResult& slowest = step.slowest_interval();
    text += fmt::format(" Worst interval: {} ops/s, at {:.1f} s.", format_rate(slowest.ops_per_s()),
                        to_seconds(slowest.start));
  }
  text += '\n';
  if (!step.latencies.response.empty()) text += '\n' + percentile_table(step, style);
  if (step.workers.size() > 1) text += '\n' + worker_table(step, style);
  return text;
}

std::string link_in_words(const LinkFacts& link) {
  std::string words;
  for (const auto& [name, value] : link.entries) {
    words += fmt::format("{}{} {}", words.empty() ? "" : "; ", name,
                         std::visit([](const auto& held) { return fmt::to_string(held); }, value));
  }
  return words;
}

std::string flag_names(const StepResult& step, std::string_view separator) {
  std::string names;
  for (const Flag flag : step.flags) names.append(names.empty() ? "" : separator).append(name_of(kFlags, flag));
  return names;
}

}  // namespace rackgauge
