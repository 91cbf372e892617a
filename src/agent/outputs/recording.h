#pragma once

#include "agent/outputs/exporter.h"

namespace rackgauge::agent {

struct RecordingSettings {
  std::string file;  // Of --record. Empty turns it off.
  bool dynolog_keys = false;
};

// Appends a line of JSON for each batch to the file `name`, which is that of --record or of --json, or to standard
// output if it is "-". Throws a usage error if the file cannot be written, or holds something else. `reader_left` is
// set once nobody reads standard output.
ExportFunction record_to(const std::string& name, const RecordingSettings& settings, const HostInfo& host,
                         std::shared_ptr<const Event> reader_left, const Log& log);

}  // namespace rackgauge::agent
