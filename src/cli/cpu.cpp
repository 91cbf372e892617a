// The commands cpu, events and metrics.
#include "base/units.h"
#include "cli/commands.h"
#include "cli/cpu_options.h"
#include "runner/runner.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kCpuExamples = R"(Examples:
  rackgauge cpu
  rackgauge cpu --cpuid AuthenticAMD-26-58-0 --json -)";

constexpr const char* kEventsExamples = R"(Examples:
  rackgauge events
  rackgauge events ex_ret_instr:u cpu/event=0x1a0,umask=0x1e/ r00c0 --cpuid AuthenticAMD-26-2-1
  rackgauge events --tables linux/tools/perf/pmu-events/arch)";

constexpr const char* kMetricsExamples = R"(Examples:
  rackgauge metrics
  rackgauge metrics topdown --cpuid AuthenticAMD-26-2-1
  rackgauge metrics mips --set instructions=6G --set duration_time=2)";

std::pair<std::string, double> parse_given_count(std::string_view text) {
  // An event's own terms have equals signs too.
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos || equals == 0)
    throw usage_error(fmt::format("'{}' gives no count", terminal_text(text)), "write it like ex_ret_instr=1000000");
  const std::string name = to_lower(trim(text.substr(0, equals)));
  const std::string_view count = trim(text.substr(equals + 1));
  if (const double value = parse_number<double>(count).value_or(-1); std::isfinite(value) && value >= 0)
    return {name, value};
  return {name, name == cpu::kDurationTime ? to_seconds(parse_time(count)) : parse_rate(count)};
}

void complete_listing(cpu::ListingPlan& plan, Options& options, Files& /*files*/) {
  protect_tables(plan.sources, options);
}

}  // namespace

void add_cpu_commands(std::vector<Command>& commands) {
  commands.push_back(make_command<cpu::CatalogSources, CpuResult>(
      {.info = {.name = "cpu",
                .summary = "Identify this CPU, and list its PMUs",
                .examples = kCpuExamples,
                .is_listing = true},
       .declare =
           [](Options& options, cpu::CatalogSources& plan) {
             options.group("CPU");
             add_cpuid_option(options, plan);
             add_system_file_options(options, plan.files);
           },
       .run = [](const cpu::CatalogSources& plan, CpuResult& result, Runner&) { cpu::identify(plan, result); },
       .print = print}));
  commands.push_back(make_command<cpu::ListingPlan, EventsResult>(
      {.info = {.name = "events",
                .summary = "List events, and show how each is encoded",
                .examples = kEventsExamples,
                .is_listing = true},
       .declare =
           [](Options& options, cpu::ListingPlan& plan) {
             options.group("Events");
             options.add_many("NAME", plan.names, parsers::text(""), "Events in perf's syntax (all of them)");
             add_table_options(options, plan.sources);
             add_system_file_options(options, plan.sources.files);
           },
       .complete = complete_listing,
       .run = [](const auto& plan, EventsResult& result, Runner& runner) { cpu::list_events(plan, result, runner); },
       .print = print}));
  commands.push_back(make_command<cpu::ListingPlan, MetricsResult>(
      {.info = {.name = "metrics",
                .summary = "List metrics and their formulas, or evaluate them with given counts",
                .examples = kMetricsExamples,
                .is_listing = true},
       .declare =
           [](Options& options, cpu::ListingPlan& plan) {
             options.group("Metrics");
             options.add_lists("NAME", plan.names, parsers::text(""),
                               "Metrics, or groups of them (all that the CPU can measure)");
             options.add_many("--set", plan.counts, {"EVENT=COUNT", parse_given_count},
                              "Evaluate the formulas with this count; also duration_time=SECONDS or #smt_on=1");
             add_table_options(options, plan.sources);
             add_system_file_options(options, plan.sources.files);
           },
       .complete = complete_listing,
       .run = [](const auto& plan, MetricsResult& result, Runner& runner) { cpu::list_metrics(plan, result, runner); },
       .print = print}));
}

}  // namespace rackgauge::cli
