#pragma once

#include "base/output_file.h"
#include "mesh/survey.h"

namespace rackgauge::mesh {

// A row for each measurement, retests too.
void write_csv(const Survey& survey, const Sink& sink);

}  // namespace rackgauge::mesh
