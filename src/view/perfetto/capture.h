#pragma once

#include "result/rgp_events.h"
#include "view/perfetto/trace_writer.h"

namespace rackgauge::perfetto {

// Lays a GPU capture out as tracks below `parent`.
void draw_capture(const RgpEvents& capture, TraceWriter& writer, TraceWriter::Track parent);

}  // namespace rackgauge::perfetto
