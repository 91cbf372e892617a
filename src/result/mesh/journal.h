// The journal of `mesh` has a JSON object on each line: a JournalStart, and then for each batch a JournalBatch followed
// by a PathRow for each measurement. Several runs may have appended to one file.
#pragma once

#include "result/mesh/result.h"

namespace rackgauge {

class SavedFile;

namespace mesh {

struct JournalStart {
  static constexpr std::string_view kName = "mesh-journal";

  std::string schema = schema_of(kName);
  int64_t start_unix_ns = 0;
  std::vector<std::string> command;
  std::vector<std::string> hosts;  // By rank.
  RACKGAUGE_FIELDS(schema, start_unix_ns, command, hosts)
};

struct JournalBatch {
  uint64_t round = 0;
  std::vector<std::vector<Rank>> measuring;  // The sender and receiver of each path.
  RACKGAUGE_FIELDS(round, measuring)
};

// A line of any of the three kinds.
struct JournalLine {
  static constexpr std::string_view kName = JournalStart::kName;

  std::optional<JournalStart> start;
  PathRow row;
  std::optional<std::vector<std::vector<Rank>>> measuring;  // A batch's `round` is read into `row`.
  RACKGAUGE_FIELDS(flattened(start), flattened(row), measuring)
};

}  // namespace mesh

// What the journal's last run had measured, all of it in `pairs`. A journal holds no verdict, so the result is
// interrupted, and has no outcome. Throws if a line is damaged, other than by being cut short.
MeshResult read_mesh_journal(const SavedFile& file);

}  // namespace rackgauge
