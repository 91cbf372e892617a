#pragma once

#include "agent/outputs/exporter.h"

namespace rackgauge::agent {

struct Rotation {
  bool is_on() const { return bytes || age; }

  std::optional<uint64_t> bytes;
  std::optional<Nanos> age;      // Counted from the file's first sample.
  std::optional<uint64_t> kept;  // How many pieces. Without it none is deleted.
};

struct RecordingSettings {
  std::string file;  // Of --record. Empty turns it off.
  bool dynolog_keys = false;
  Rotation rotation;  // Of that file alone.
};

// Appends a line of JSON for each batch to the file `name`, which is that of --record or of --json, or to standard
// output if it is "-". A name that ends in .zst is compressed. Throws a usage error if the file cannot be written, or
// holds something else. `reader_left` is set once nobody reads standard output. `log` is used only during this call.
ExportFunction record_to(const std::string& name, const RecordingSettings& settings, const HostInfo& host,
                         std::shared_ptr<const Event> reader_left, const Log& log);

}  // namespace rackgauge::agent
