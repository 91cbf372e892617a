#include "view/html/report.h"

#include <filesystem>
#include <list>
#include <map>

#include "base/json/codec.h"
#include "base/wait.h"
#include "result/saved_file.h"
#include "view/html/assets.h"
#include "view/html/bench/sections.h"
#include "view/html/capture.h"
#include "view/html/mesh.h"
#include "view/html/recording.h"
#include "view/html/stat.h"
#include "view/saved/saved_file.h"

namespace rackgauge::html {
namespace {

using saved::Kind;

// The file's own name where that tells it from the others, since a folder's may be private.
std::vector<std::string> names_of(const std::vector<std::string>& paths) {
  std::vector<std::filesystem::path> folders;
  std::vector<std::string> names;
  for (const std::filesystem::path path : paths) {
    folders.push_back(path.parent_path());
    names.push_back(path.filename());
  }
  for (bool lengthened = true; lengthened;) {
    lengthened = false;
    std::map<std::string, std::vector<size_t>> uses;
    for (size_t index = 0; index < names.size(); ++index) uses[names[index]].push_back(index);
    for (const auto& [name, users] : uses) {
      if (std::ranges::all_of(users, [&](size_t user) { return paths[user] == paths[users.front()]; })) continue;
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

std::string report_of_files(const std::vector<std::string>& paths, const std::function<void(const std::string&)>& warn,
                            CaptureSummariser summarise) {
  // All are opened first, so that a bad one is refused before a long one is read.
  std::list<saved::File> files;
  for (const std::string& path : paths) {
    files.emplace_back(path).require(
        {Kind::kBench, Kind::kMesh, Kind::kStat, Kind::kRgpInfo, Kind::kCapture, Kind::kRecording},
        "report shows results of bench, mesh, stat and rgp info, GPU captures, and the agent's recordings");
  }
  const std::vector<std::string> names = names_of(paths);
  const auto each = [&](std::initializer_list<Kind> kinds, const auto& work) {
    for (size_t index = 0; const saved::File& file : files) {
      stop_if_interrupted();
      const Result result{names[index++], {file.document(), file.name()}};
      if (std::ranges::count(kinds, file.kind()) > 0) work(file, result);
    }
  };

  Page page;
  each({Kind::kMesh}, [&](const saved::File&, const Result& result) {
    auto scan = SavedFile(paths[std::ranges::find(names, result.name) - names.begin()]).read<MeshResult>();
    complete_saved(scan);
    add_mesh(page, result.name, scan);
  });
  std::list<BenchResult> runs;
  std::vector<NamedBench> benches;
  each({Kind::kBench}, [&](const saved::File& file, const Result& result) {
    try {
      complete_saved(runs.emplace_back(from_json<BenchResult>(file.document().dump())));
    } catch (const JsonError& error) {
      throw Error(fmt::format("'{}' is not laid out as a result is: {}", file.name(), error.what()),
                  "use the file as it was written, or undo the edit");
    }
    benches.push_back({result.name, &runs.back()});
  });
  add_benches(page, benches);
  const auto reopened = [&](const Result& result) {
    return SavedFile(paths[std::ranges::find(names, result.name) - names.begin()]);
  };
  each({Kind::kStat}, [&](const saved::File&, const Result& result) {
    add_stat(page, result.name, reopened(result).read<StatResult>());
  });
  each({Kind::kRecording}, [&](const saved::File&, const Result& result) {
    if (const std::string warning = add_recording(page, result.name, reopened(result)); !warning.empty()) warn(warning);
  });
  each({Kind::kRgpInfo, Kind::kCapture}, [&](const saved::File& file, const Result& result) {
    add_captures(page, result.name,
                 file.kind() == Kind::kCapture
                     ? file.read([&] { return summarise(file.bytes(), result.name); })
                     : SavedFile(paths[std::ranges::find(names, result.name) - names.begin()]).read<RgpInfoResult>());
  });
  return page.text();
}

std::string report_of_bench(const BenchResult& result) {
  Page page;
  add_benches(page, std::array{NamedBench{"bench", &result}});
  return page.text();
}

CheckResult check_charts() {
  if (has_charts()) return {"charts", CheckResult::State::kOk, "Chart.js is built in, for report and bench --html"};
  return {"charts", CheckResult::State::kWarning, "Chart.js was missing at build time, so pages have no charts",
          "install libjs-chart.js, and build again"};
}

}  // namespace rackgauge::html
