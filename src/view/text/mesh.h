#pragma once

#include "result/mesh.h"
#include "view/text/terminal.h"

namespace rackgauge {

// The outcome and the findings, then the figures, and last the verdict. Its length is bounded whatever the size of the
// job, by leaving out whole entries, which the JSON has. It prints nothing for a job that did not start.
// It has no colour, since mpirun gives ranks a terminal even when its own output is a file.
void print(const MeshResult& result, Terminal& terminal);

}  // namespace rackgauge
