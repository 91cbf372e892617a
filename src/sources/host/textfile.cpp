// Passes on the series that scripts leave in *.prom files, as node_exporter's textfile collector does.
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include <set>

#include "base/units.h"
#include "sources/host/exposition.h"
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr const char* kDebiansTextfileFolder = "/var/lib/prometheus/node-exporter";
// docs/reference/limits.md states this. It is for all the files together.
constexpr uint64_t kMostTextfileBytes = 16 * kMiB;

constexpr MetricFamily kTextfileTime{"node_textfile_mtime_seconds", kGauge,
                                     "When each file that was read last changed"};
constexpr MetricFamily kTextfileError{"node_textfile_scrape_error", kGauge, "1 if a file or a series was left out"};

// The pattern itself if nothing matches, so that the error names it.
std::vector<std::string> expand_pattern(const std::string& pattern) {
  glob_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only GLOB_TILDE uses shared state.
  glob(pattern.c_str(), GLOB_NOCHECK | GLOB_NOESCAPE, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

// One sample's reading. What is at fault is left out, and the rest goes on.
class TextfileReader {
 public:
  TextfileReader(const LiveLayouts& layouts, ScrapeContext& in) : layouts_(layouts), in_(in) {}

  void read_folder(const std::string& folder) {
    if (access((folder + "/.").c_str(), R_OK) != 0)
      return fail(fmt::format("cannot read the directory {}: {}", folder, errno_text(errno)));
    for (const std::string& name : in_.names_in(folder)) {
      const std::string path = (std::filesystem::path(folder) / name).lexically_normal();
      if (!name.ends_with(".prom") || !paths_.insert(path).second) continue;
      try {
        read_file(path);
      } catch (const Error& error) {
        fail(fmt::format("{} is left out: {}", path, error.what()));
      }
    }
  }

  bool has_failed() const { return has_failed_; }

 private:
  void fail(std::string reason) {
    has_failed_ = true;
    in_.note(SourceState::kFailed, std::move(reason));
  }

  void read_file(const std::string& path) {
    // A pipe would block in open().
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    struct stat status {};
    if (!file.valid() || fstat(file.get(), &status) != 0) throw Error(errno_text(errno));
    if (!S_ISREG(status.st_mode)) throw Error("it is not a regular file");
    if (bytes_ + status.st_size > kMostTextfileBytes)
      throw Error(fmt::format("it would bring the files' total size above {} MiB", kMostTextfileBytes / kMiB));
    bytes_ += status.st_size;
    std::string text(status.st_size, '\0');
    const ssize_t got = read(file.get(), text.data(), text.size());
    if (got < 0) throw Error(errno_text(errno));
    text.resize(got);
    for (const auto& [name, family] : parse_exposition(text)) add_family(path, name, family);
    in_.add(kTextfileTime, {{"file", path}}, static_cast<double>(status.st_mtime));
  }

  // A page that had a name twice would be refused as a whole by some of its readers.
  std::string find_clash(const std::string& name, const std::string& group, const std::string& type) {
    if (name.starts_with("node_textfile_") || name.starts_with("rackgauge_source_") ||
        name.starts_with("rackgauge_output_"))
      return "the agent itself exports that name";
    if (const std::string_view owner = layouts_.find_owner(name, "textfile"); !owner.empty())
      return fmt::format("the source '{}' exports that name", owner);
    const std::string kind = group + ' ' + type;
    return kinds_.try_emplace(name, kind).first->second == kind ? "" : "it has another type elsewhere";
  }

  void add_family(const std::string& path, const std::string& group, const ExposedFamily& family) {
    std::set<std::string> names = {group};
    for (const ExposedSeries& series : family.series) names.insert(series.name);
    for (const std::string& name : names) {
      if (const std::string clash = find_clash(name, group, family.type); !clash.empty())
        return fail(fmt::format("{} of {} is left out: {}", name, path, clash));
    }
    std::string heading =
        fmt::format("{} {} {}", group, family.type, family.help.empty() ? "From a textfile" : family.help);
    const MetricType type = family.type == "counter" ? kCounter : family.type == "gauge" ? kGauge : kUntyped;
    std::vector<Label> labels;
    for (const ExposedSeries& series : family.series) {
      labels.clear();
      std::string key = series.name;
      for (const auto& [name, value] : series.labels) {
        labels.push_back({name, value});
        // To Prometheus an empty label is no label.
        if (!value.empty()) key.append(1, '\0').append(name).append(1, '\0').append(value);
      }
      if (!keys_.insert(std::move(key)).second) {
        fail(fmt::format("a series of {} in {} is left out: an earlier series has the same labels", series.name, path));
        continue;
      }
      in_.add_as_is({series.name, type, "", heading.c_str()}, labels, series.value);
      heading = group;
    }
  }

  const LiveLayouts& layouts_;
  ScrapeContext& in_;
  bool has_failed_ = false;
  uint64_t bytes_ = 0;
  std::set<std::string> paths_;
  std::map<std::string, std::string> kinds_;  // By name: its group and type.
  std::set<std::string> keys_;
};

}  // namespace

Source textfile(const Settings& settings) {
  return [patterns = settings.textfile_folders, usual = settings.rootfs + kDebiansTextfileFolder,
          has_root = settings.has_root(), layouts = settings.layouts](ScrapeContext& in) {
    if (patterns.empty() && !has_root) return;
    TextfileReader reader(*layouts, in);
    if (patterns.empty() && in.exists(usual)) reader.read_folder(usual);
    for (const std::string& pattern : patterns) {
      for (const std::string& folder : expand_pattern(pattern)) reader.read_folder(folder);
    }
    in.add(kTextfileError, reader.has_failed() ? 1 : 0);
  };
}

}  // namespace rackgauge::sources
