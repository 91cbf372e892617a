// Each part is a file. The first and the last are the old and new sides of a comparison.
#include "base/json/codec.h"
#include "capture/capture_file.h"
#include "capture/info.h"
#include "capture/isa.h"
#include "compare/comparison.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "mesh/saved_scan.h"
#include "support/scratch_folder.h"
#include "timeline/timeline.h"
#include "view/html/report.h"
#include "view/text/print.h"

namespace rackgauge::fuzz {
namespace {

const Sink kIgnored = [](std::string_view) {};

void compare_files(const std::string& before, const std::string& after) {
  compare::CompareResult result;
  accepts([&] {
    compare::run_compare({.old_name = before,
                          .new_name = after,
                          .is_capture = capture::is_capture,
                          .read_scan = mesh::read_scan,
                          .summarise = capture::summarise_bytes_in_full},
                         result);
  });
  Terminal terminal{.print = kIgnored, .warn = kIgnored};
  print(result, terminal);
  require_json(to_json(result));
}

void merge(const std::vector<std::string>& files) {
  static const OutputFile kDiscarded("/dev/null", std::nullopt);
  TimelineResult result;
  Observer unseen;
  timeline::merge({.files = files, .output = {"out", &kDiscarded}}, result, unseen);
  Terminal terminal{.print = kIgnored, .warn = kIgnored};
  print(result, terminal);
  require_json(to_json(result));
}

}  // namespace

void saved_results(std::string_view input) {
  const ScratchFolder folder;
  std::vector<std::string> files;
  for (const std::string_view part : parts_of(input)) files.push_back(folder.write(std::to_string(files.size()), part));
  if (files.empty()) return;
  accepts([&] {
    std::vector<SavedFile> saved;
    saved.reserve(files.size());
    for (const std::string& file : files) saved.emplace_back(file, capture::is_capture);
    html::report_of_files(saved, kIgnored, capture::summarise_bytes, capture::profile_bytes, mesh::read_scan);
  });
  accepts([&] { print_saved(SavedFile(files.front()), {.print = kIgnored, .warn = kIgnored}, mesh::read_scan); });
  compare_files(files.front(), files.back());
  accepts([&] { merge(files); });
}

}  // namespace rackgauge::fuzz
