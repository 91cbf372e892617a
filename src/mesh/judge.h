// What a survey comes to: its findings, its outcome, its verdict, and the result that holds them.
#pragma once

#include "mesh/plan.h"

namespace rackgauge::mesh {

// There is always an outcome. An error fails the rack. Warnings alone mean that it could not be judged: inconclusive.
Judgement judge(const Survey& survey);

// A finding's subjects: the hosts of `ranks` and then the devices of `ports`, each once.
std::vector<std::string> subjects(const Fleet& fleet, std::span<const Rank> ranks,
                                  const std::vector<std::string>& ports = {});

// One for each suspect, or for each group of suspects that seem to have one cause.
std::vector<Finding> suspect_findings(const Survey& survey);

// One sentence that says what to do, such as "replace node317: ...".
std::string verdict_line(const Survey& survey, const Judgement& judgement);

// Judges the survey, and sets all of `result` but what the runner sets. Its rows are made from `survey` whenever they
// are walked.
void fill_result(const MeshPlan& plan, const std::shared_ptr<const Survey>& survey, MeshResult& result);

// `row` is a parameter so that a long walk reuses its memory.
void fill_row(const Survey& survey, const PathResult& result, PathRow& row);

}  // namespace rackgauge::mesh
