#include "result/mesh/journal.h"

#include "base/json/codec.h"
#include "base/wait.h"
#include "result/saved_file.h"

namespace rackgauge {
namespace {

using mesh::JournalLine;

void for_each_journal_line(const SavedFile& file, size_t first, const std::function<void(size_t, JournalLine&)>& take) {
  file.with_bytes([&](std::string_view bytes) {
    for (size_t offset = first, end = 0; offset < bytes.size(); offset = end + 1) {
      stop_if_interrupted();
      end = std::min(bytes.find('\n', offset), bytes.size());
      JournalLine line;
      try {
        read_json(bytes.substr(offset, end - offset), json_type<JournalLine>(), &line);
      } catch (const JsonError& fault) {
        if (fault.fault == JsonError::Fault::kCutShort) continue;
        throw file.error(fmt::format("has a damaged line: {}", fault.what()), "use the file as it was written");
      }
      take(offset, line);
    }
  });
}

}  // namespace

MeshResult read_mesh_journal(const SavedFile& file) {
  MeshResult result;
  size_t last_run = 0;
  uint64_t round = 0;
  std::set<mesh::Rank> awaited;
  for_each_journal_line(file, 0, [&](size_t offset, JournalLine& line) {
    if (line.start) {
      last_run = offset;
      round = 0;
      result.command = std::move(line.start->command);
      result.ranks.clear();
      for (std::string& host : line.start->hosts) result.ranks.push_back({.host = std::move(host)});
    }
    if (line.start || line.measuring) awaited.clear();
    if (!line.measuring) return void(awaited.erase(line.row.from));
    round = line.row.round;
    for (const std::vector<mesh::Rank>& path : *line.measuring) {
      if (!path.empty()) awaited.insert(path.front());
    }
  });

  result.schema = schema_of(MeshResult::kName);
  result.pairs = Rows<mesh::PathRow>([file, last_run](const Rows<mesh::PathRow>::Take& take) {
    for_each_journal_line(file, last_run, [&](size_t, const JournalLine& line) {
      if (!line.start && !line.measuring) take(line.row);
    });
  });
  result.waiting_for.assign(awaited.begin(), awaited.end());
  const std::string senders = mesh::RankNames(result.host_names()).list(result.waiting_for);
  result.fail(Error(
      fmt::format("the journal stops in round {}{}", round, senders.empty() ? "" : ", while waiting for " + senders),
      "a journal holds no verdict; only a run that ends writes one, to --json", ErrorKind::kInterrupted));
  complete_saved(result);
  return result;
}

}  // namespace rackgauge
