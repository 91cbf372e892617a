#include "mesh/job/journal.h"

#include <fcntl.h>

#include <tuple>

#include "base/json/codec.h"
#include "base/json/writer.h"
#include "mesh/judge.h"

namespace rackgauge::mesh {
namespace {

void write_start(const MeshPlan& plan, const MeshResult& envelope, const Survey& survey, const Sink& sink) {
  const Fleet& fleet = survey.fleet;
  JournalStart start{
      .start_unix_ns = envelope.start_unix_ns.value_or(0), .command = envelope.command, .flags = plan.measuring_flags};
  MeshResult& scan = start.scan.emplace(envelope);
  describe_scan(plan, survey, scan);
  for (const Rank rank : fleet.all_ranks()) {
    start.hosts.push_back(fleet.node(rank).host.name);
    start.kernels.push_back(fleet.kernel_id(rank));
    start.stacks.push_back(fleet.stack_id(rank));
    if (fleet.node(rank).is_absent) start.absent.push_back(rank);
  }
  write_json(start, JsonLayout::kOneLine, sink);
}

void write_batch(const Survey& survey, size_t batch, std::span<const Path> paths, const Sink& sink) {
  const BatchRecord& record = survey.results.batches[batch];
  JournalBatch line{record.round, {}, record.purpose, record.together, survey.finished_rounds};
  for (const Path& path : paths) line.measuring.push_back({path.from, path.to});
  for (const RailThreads& threads : survey.threads) line.threads.push_back(threads.count);
  write_json(line, JsonLayout::kOneLine, sink);
}

void write_rows(const Survey& survey, size_t batch, const Sink& sink) {
  JournalRow line;
  for (size_t index = survey.results.batches[batch].first_result; index < survey.results.batch_end(batch); ++index) {
    fill_row(survey, survey.results.all[index], line.row);
    line.traits = traits_of(survey.results.all[index]);
    write_json(line, JsonLayout::kOneLine, sink);
  }
}

}  // namespace

void Journal::add_paths(const Survey& survey, const Batch& batch) {
  const size_t latest = survey.results.batches.size() - 1;
  const bool is_first = !file_.valid();
  append([&](const Sink& sink) {
    if (is_first) write_start(plan_, result_, survey, sink);
    // A run that resumes another begins with its batches, so that each journal is whole by itself.
    for (size_t earlier = 0; is_first && earlier < latest; ++earlier) {
      write_batch(survey, earlier, survey.results.repeats({static_cast<uint32_t>(earlier)}).front().paths, sink);
      write_rows(survey, earlier, sink);
    }
    write_batch(survey, latest, batch.paths, sink);
  });
}

void Journal::add_results(const Survey& survey) {
  append([&](const Sink& sink) { write_rows(survey, survey.results.batches.size() - 1, sink); });
}

void Journal::add_conclusions() {
  if (!file_.valid()) return;
  JournalEnd line{result_};
  line.ended.groups = {};
  line.ended.pairs = line.ended.earlier = line.ended.references = {};
  append([&](const Sink& sink) { write_json(line, JsonLayout::kOneLine, sink); });
}

void Journal::remove() {
  if (file_.valid() && !has_stopped_) unlink(name_.c_str());
}

void Journal::open_file() {
  constexpr int kFlagsOfAJournal = O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC;
  file_ = Fd(open(name_.c_str(), kFlagsOfAJournal | (plan_.keeps_journal ? 0 : O_EXCL), 0666));
  // A journal that will be removed must be this run's alone.
  for (size_t number = 2; !file_.valid() && errno == EEXIST; ++number) {
    name_ = fmt::format("{}.{}", plan_.journal, number);
    file_ = Fd(open(name_.c_str(), kFlagsOfAJournal | O_EXCL, 0666));
  }
  if (!file_.valid()) return;
  // A run that was killed may have left half of a line.
  char last = '\n';
  if (pread(file_.get(), &last, 1, lseek(file_.get(), 0, SEEK_END) - 1) == 1 && last != '\n')
    write_all(file_.get(), "\n");
}

void Journal::append(const std::function<void(const Sink&)>& produce) {
  if (name_.empty() || has_stopped_) return;
  const auto stop = [&] {
    has_stopped_ = true;
    return errno_error(fmt::format("cannot write '{}'", name_), "the run goes on without a journal");
  };
  if (!file_.valid()) open_file();
  if (!file_.valid()) throw stop();
  const off_t whole_lines = lseek(file_.get(), 0, SEEK_END);
  Buffer buffer([&](std::string_view piece) {
    if (write_all(file_.get(), piece)) return;
    const Error error = stop();
    std::ignore = ftruncate(file_.get(), whole_lines);
    throw Error(error);
  });
  produce([&](std::string_view piece) { buffer.append(piece); });
  buffer.flush();
}

}  // namespace rackgauge::mesh
