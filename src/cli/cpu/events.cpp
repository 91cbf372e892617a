#include "base/safe_text.h"
#include "base/text.h"
#include "cli/cpu/shared.h"
#include "view/text/cpu/json.h"
#include "view/text/cpu/text.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kEventsExamples = R"(Examples:
  rackgauge events
  rackgauge events ex_ret_instr:u cpu/event=0x1a0,umask=0x1e/ r00c0 --cpuid AuthenticAMD-26-2-1
  rackgauge events --tables linux/tools/perf/pmu-events/arch)";

ExitStatus list_events(const Arguments& arguments, const std::optional<OutputFile>& json) {
  const cpu::Catalog catalog(sources_from(arguments));
  EventListing listing{{.catalog = &catalog, .everything = !arguments.has("NAME")}};
  if (listing.everything) listing.events = catalog.list(listing.problems);
  looking_up(catalog, arguments, [&] {
    for (const std::string& list : arguments.all("NAME", std::identity())) {
      for (const std::vector<cpu::Event>& events : catalog.get_list(list))
        listing.events.insert(listing.events.end(), events.begin(), events.end());
    }
  });
  for (const cpu::Event& event : listing.events) {
    if (listing.everything || listing.failure || !event.encodings.empty()) continue;
    listing.failure =
        Error(terminal_text(fmt::format("{} cannot be encoded: {}", event.name, event.obstacle.value().cause)),
              event.obstacle->remedy);
  }
  conclude(listing, arguments);
  return show(
      json, [&](Style style) { return to_text(listing, style); }, [&] { return to_json(listing); }, listing.failure);
}

}  // namespace

OldCommand events_command() {
  const OptionGroup what = {
      "Events", {{"NAME", "", "Events in perf's syntax (all of them)", true}, cpuid_option(), tables_option()}};
  return {"events",
          "List events, and show how each is encoded",
          {what, json_options(), system_file_options()},
          kEventsExamples,
          [](const Arguments& arguments) { return with_json(arguments, "events", {"events"}, list_events); }};
}

}  // namespace rackgauge::cli
