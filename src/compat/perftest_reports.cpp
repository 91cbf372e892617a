// The flags that choose what perftest prints, and what it requires of the figures.
#include "compat/translation.h"

namespace rackgauge::compat {
namespace {

// Each takes about 80 bytes while its step is concluded.
constexpr uint64_t kMostListedSamples = 10'000'000;

double parse_least_figure(std::string_view text) {
  const std::optional<double> figure = parse_number<double>(trim(text));
  if (figure && std::isfinite(*figure) && *figure >= 0) return *figure;
  throw usage_error(fmt::format("'{}' is not a number of 0 or more", text),
                    "give it in the column's unit, such as 92.5");
}

void read_limits(Translation& line) {
  // perftest takes them in a latency test and checks nothing, which a script would read as a pass.
  for (const char* name : {"limit_bw", "limit_msgrate"}) {
    if (line.kind.latency && line.has(name)) line.refuse(name, "is for the bandwidth tests");
  }
  line.plan.least_bandwidth = line.get("limit_bw", parse_least_figure);
  line.plan.least_mpps = line.get("limit_msgrate", parse_least_figure);
}

void read_sample_lists(Translation& line) {
  DropInPlan& plan = line.plan;
  Plan& bench = line.bench;
  for (const auto& [name, is_listed] : {std::pair("report-unsorted", &plan.format.lists_unsorted),
                                        std::pair("report-histogram", &plan.format.lists_sorted)}) {
    if (!line.has(name)) continue;
    if (!line.kind.latency) line.refuse(name, "is for the latency tests");
    // The kept times run from when an operation was due, and the row's from its post.
    line.refuse_together(name, "rate_limit");
    if (!bench.iters) {
      line.leave_unapplied(name, "a run with -D keeps no single samples");
      continue;
    }
    if (const uint64_t samples = *bench.iters * bench.sizes.size(); samples > kMostListedSamples) {
      line.refuse(name, fmt::format("would keep {} samples, over the limit of {}", samples, kMostListedSamples),
                  "lower -n; without the list, the percentiles are of any number of samples");
    }
    if (plan.is_server()) {
      line.leave_unapplied(name, "the client times the operations, and lists them");
    } else {
      *is_listed = bench.keeps_every_time = true;
    }
  }
}

}  // namespace

void read_perftest_reports(Translation& line) {
  constexpr auto kOutputs = std::to_array<Named<OutputFilter>>({{"bandwidth", OutputFilter::kBandwidth},
                                                                {"message_rate", OutputFilter::kMessageRate},
                                                                {"latency", OutputFilter::kLatency}});
  Format& format = line.plan.format;
  format.only = line.choice("output", kOutputs).value_or(OutputFilter::kEverything);
  if (line.has("output") && (format.only == OutputFilter::kLatency) != line.kind.latency)
    line.refuse("output", "names a figure that this test does not measure");
  format.unit = line.has("report_gbits") ? BandwidthUnit{"Gb", kBytesPerGigabit} : BandwidthUnit{"MiB", kMiB};
  if (line.kind.latency) {
    for (const char* name : {"report_gbits", "noPeak"})
      line.leave_unapplied(name, "a latency test prints no bandwidth");
  }
  format.has_cpu_util = line.has("cpu_util") && !line.bench.iters;
  if (line.bench.iters) {
    line.leave_unapplied("cpu_util", "it works only with -D");
  } else if (line.has("output") && !line.has("out_json")) {
    line.leave_unapplied("cpu_util", "--output prints one figure alone");
  }
  read_limits(line);
  read_sample_lists(line);
}

}  // namespace rackgauge::compat
