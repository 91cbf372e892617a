#include "mesh/job/journal.h"

#include <fcntl.h>

#include <tuple>

#include "base/json/codec.h"
#include "base/json/writer.h"
#include "mesh/judge.h"
#include "result/mesh/journal.h"

namespace rackgauge::mesh {

void Journal::add_paths(const Survey& survey, const Batch& batch) {
  append([&](const Sink& sink) {
    if (survey.results.batches.size() == 1) {
      JournalStart start{.start_unix_ns = unix_ns(), .command = command_};
      for (size_t rank = 0; rank < survey.fleet.size(); ++rank)
        start.hosts.push_back(survey.fleet.node(rank).host.name);
      write_json(start, JsonLayout::kOneLine, sink);
    }
    JournalBatch line{survey.results.batches.back().round};
    for (const Path& path : batch.paths) line.measuring.push_back({path.from, path.to});
    write_json(line, JsonLayout::kOneLine, sink);
  });
}

void Journal::add_results(const Survey& survey) {
  append([&](const Sink& sink) {
    PathRow row;
    for (size_t index = survey.results.batches.back().first_result; index < survey.results.all.size(); ++index) {
      fill_row(survey, survey.results.all[index], row);
      write_json(row, JsonLayout::kOneLine, sink);
    }
  });
}

void Journal::remove() {
  if (file_.valid() && !has_stopped_) unlink(name_.c_str());
}

void Journal::append(const std::function<void(const Sink&)>& produce) {
  if (name_.empty() || has_stopped_) return;
  if (!file_.valid()) file_ = Fd(open(name_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  const off_t whole_lines = lseek(file_.get(), 0, SEEK_END);
  Buffer buffer([&](std::string_view piece) {
    if (file_.valid() && write_all(file_.get(), piece)) return;
    const Error error = errno_error(fmt::format("cannot write '{}'", name_), "the run goes on without a journal");
    std::ignore = ftruncate(file_.get(), whole_lines);
    has_stopped_ = true;
    throw Error(error);
  });
  produce([&](std::string_view piece) { buffer.append(piece); });
  buffer.flush();
}

}  // namespace rackgauge::mesh
