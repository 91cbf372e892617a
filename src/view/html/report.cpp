#include "view/html/report.h"

#include <deque>

#include "base/wait.h"
#include "result/agent.h"
#include "view/html/assets.h"
#include "view/html/comparison.h"
#include "view/html/sections.h"

namespace rackgauge::html {
namespace {

// The file's own name where that tells it from the others, since a directory's may be private.
std::vector<std::string> short_names(std::span<const SavedFile> files) {
  std::vector<std::filesystem::path> folders;
  std::vector<std::string> names;
  for (const SavedFile& file : files) {
    const std::filesystem::path path = file.name();
    folders.push_back(path.parent_path());
    names.push_back(path.filename());
  }
  for (bool lengthened = true; lengthened;) {
    lengthened = false;
    std::map<std::string, std::vector<size_t>> uses;
    for (size_t index = 0; index < names.size(); ++index) uses[names[index]].push_back(index);
    for (const auto& [name, users] : uses) {
      if (std::ranges::all_of(users, [&](size_t user) { return files[user].name() == files[users.front()].name(); }))
        continue;
      for (const size_t user : users) {
        if (!folders[user].has_filename()) continue;
        names[user] = folders[user].filename() / name;
        folders[user] = folders[user].parent_path();
        lengthened = true;
      }
    }
  }
  return names;
}

}  // namespace

std::string report_of_files(std::span<const SavedFile> files, const Sink& warn, CaptureSummariser summarise,
                            CaptureProfiler profile, ScanReader read_scan, const TimeRange& range) {
  // A file of the wrong kind is refused before a long one is read.
  for (const SavedFile& file : files) {
    if (file.is_scan()) continue;
    file.require({NodeResult::kName, LinkResult::kName, BenchResult::kName, StatResult::kName, ProfileResult::kName,
                  RgpInfoResult::kName, RgpIsaResult::kName, SavedFile::kCapture, AgentSample::kName,
                  compare::CompareResult::kName},
                 "report shows results of check, link, bench, mesh, stat, profile, compare, rgp info and rgp isa, GPU "
                 "captures, and the agent's recordings");
  }
  const std::vector<SavedRecording> recordings = find_recordings(files, range, warn);
  const std::vector<std::string> names = short_names(files);
  const auto each = [&](std::string_view kind, const std::function<void(const SavedFile&, const std::string&)>& add) {
    for (size_t index = 0; index < files.size(); ++index) {
      stop_if_interrupted();
      if (files[index].kind() == kind) add(files[index], names[index]);
    }
  };

  Page page;
  each(compare::CompareResult::kName, [&](const SavedFile& file, const std::string& name) {
    add_comparison(page, name, file.read<compare::CompareResult>());
  });
  std::vector<NamedScan> scans;
  for (size_t index = 0; index < files.size(); ++index) {
    if (files[index].is_scan()) scans.push_back({names[index], read_scan(files[index])});
  }
  add_scans(page, scans);
  std::vector<NamedNode> nodes;
  each(NodeResult::kName, [&](const SavedFile& file, const std::string& name) {
    nodes.push_back({name, file.read<NodeResult>()});
  });
  add_nodes(page, std::move(nodes));
  std::deque<BenchResult> runs;
  std::vector<NamedBench> benches;
  std::deque<LinkResult> links;
  each(LinkResult::kName, [&](const SavedFile& file, const std::string& name) {
    add_link(page, name, links.emplace_back(file.read<LinkResult>()), benches);
  });
  each(BenchResult::kName, [&](const SavedFile& file, const std::string& name) {
    benches.push_back({name, &runs.emplace_back(file.read<BenchResult>())});
  });
  add_benches(page, benches);
  each(StatResult::kName,
       [&](const SavedFile& file, const std::string& name) { add_stat(page, name, file.read<StatResult>()); });
  each(ProfileResult::kName,
       [&](const SavedFile& file, const std::string& name) { add_profile(page, name, file.read<ProfileResult>()); });
  for (const SavedRecording& recording : recordings) {
    for (const std::string& warning : add_recording(page, names, recording)) warn(warning);
  }
  each(RgpInfoResult::kName,
       [&](const SavedFile& file, const std::string& name) { add_captures(page, name, file.read<RgpInfoResult>()); });
  each(SavedFile::kCapture, [&](const SavedFile& file, const std::string& name) {
    file.with_bytes([&](std::string_view bytes) {
      add_captures(page, name, summarise(bytes, name));
      if (const std::optional<RgpIsaResult> listings = profile(bytes, name)) add_listings(page, name, *listings);
    });
  });
  each(RgpIsaResult::kName,
       [&](const SavedFile& file, const std::string& name) { add_listings(page, name, file.read<RgpIsaResult>()); });
  return page.text();
}

std::string report_of_bench(const BenchResult& result) {
  Page page;
  add_benches(page, std::array{NamedBench{"bench", &result}});
  return page.text();
}

std::string report_of_link(const LinkResult& result) {
  Page page;
  std::vector<NamedBench> curves;
  add_link(page, "link", result, curves);
  add_benches(page, curves);
  return page.text();
}

std::string report_of_node(const NodeResult& result) {
  Page page;
  add_nodes(page, {{"check", result}});
  return page.text();
}

std::string report_of_listings(const RgpIsaResult& result) {
  Page page;
  add_listings(page, "rgp isa", result);
  return page.text();
}

CheckResult check_charts() {
  if (has_charts()) return {"charts", CheckResult::State::kOk, "Chart.js is built in, for report and bench --html"};
  return {"charts", CheckResult::State::kWarning, "Chart.js was missing at build time, so pages have no charts",
          "install libjs-chart.js, and build again"};
}

}  // namespace rackgauge::html
