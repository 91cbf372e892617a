#pragma once

#include "base/output_file.h"
#include "mesh/plan.h"
#include "result/judgement.h"

namespace rackgauge::mesh {

void write_json(const MeshPlan& plan, const Survey& survey, const Judgement& judgement, const Sink& sink);

// The journal has an object on each line: the job, and then for each batch its paths and its cells.
void write_journal_start(const MeshPlan& plan, const Survey& survey, const Sink& sink);
void write_journal_batch(const Survey& survey, const Batch& batch, const Sink& sink);
void write_journal_cells(const Survey& survey, const Sink& sink);

}  // namespace rackgauge::mesh
