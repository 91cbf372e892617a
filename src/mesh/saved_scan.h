#pragma once

#include "result/mesh/result.h"

namespace rackgauge::mesh {

// The result in a scan's JSON, or the verdict on the last run of its journal. Throws if the file is damaged.
MeshResult read_scan(const SavedFile& file);

}  // namespace rackgauge::mesh
