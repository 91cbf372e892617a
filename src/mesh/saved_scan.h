// Reads a scan back from its journal, to judge it or to resume it.
#pragma once

#include "mesh/survey.h"

namespace rackgauge::mesh {

// The last run of a journal.
struct SavedScan {
  MeshResult result;  // Without rows. It has conclusions only if the run came to write them.
  bool has_conclusions = false;
  // Those that decide what is measured. None in a journal of release 0.1, which cannot be resumed.
  std::optional<std::map<std::string, std::string>> flags;
  Survey survey;
};

// Throws if a line is damaged, other than by being cut short.
SavedScan read_journal(const SavedFile& file);

// The result in a scan's JSON, or the verdict on the last run of its journal. Throws if the file is damaged.
MeshResult read_scan(const SavedFile& file);

}  // namespace rackgauge::mesh
