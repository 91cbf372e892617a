#pragma once

#include "base/output_file.h"
#include "result/mesh.h"

namespace rackgauge {

// A row for each measurement, retests too.
void write_csv(const MeshResult& result, const Sink& sink);

}  // namespace rackgauge
