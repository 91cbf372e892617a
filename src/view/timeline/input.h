// A file that has been looked through, and can be drawn once its place is known.
#pragma once

#include <functional>
#include <memory>

#include "view/perfetto/trace_writer.h"
#include "view/timeline/alignment.h"

namespace rackgauge::timeline {

using rgp::TraceWriter;
using Track = TraceWriter::Track;

struct Place {
  Track root;
  Nanos shift;
};

struct Input {
  std::vector<Part> parts;
  std::vector<std::string> warnings;
  bool lost_contents = false;
  // With a place for each part. The writer's shift is that of the first.
  std::function<void(TraceWriter&, std::span<const Place>)> draw;
};

Input read_input(const std::string& path);

}  // namespace rackgauge::timeline
