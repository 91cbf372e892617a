// What a survey comes to: its findings, its outcome, its verdict, and the result that holds them.
#pragma once

#include "mesh/plan.h"

namespace rackgauge::mesh {

// More suspects than this with one defect on one rail are taken to have one cause.
inline constexpr size_t kMostSeparateFindings = 3;

// There is always an outcome. An error fails the rack. Warnings alone mean that it could not be judged: inconclusive.
Judgement judge(const Survey& survey);

// A finding's subjects: the hosts of `ranks` and then `others`, each once. A port stands for its adapter.
std::vector<std::string> subjects(const Fleet& fleet, std::span<const Rank> ranks,
                                  const std::vector<std::string>& others = {});

// How a finding or a verdict names the suspect: "node5 [eth0]", or "the uplink of leaf2, between ...".
std::string title_of(const Fleet& fleet, const Suspect& suspect);

// One for each suspect, or for each group of suspects that seem to have one cause.
std::vector<Finding> suspect_findings(const Survey& survey);

// One sentence that says what to do, such as "replace node317: ...".
std::string verdict_line(const Survey& survey, const Judgement& judgement);

// Those whose own fault has been shown, each once.
std::vector<std::string> hosts_to_drain(const Survey& survey);

// Judges the survey, and sets all of `result` but what the runner sets. It calls the next two.
void fill_result(const MeshPlan& plan, const std::shared_ptr<const Survey>& survey, MeshResult& result);
// The plan, the hosts, the rails and the switches.
void describe_scan(const MeshPlan& plan, const Survey& survey, MeshResult& result);
// All the rest.
void conclude(const std::shared_ptr<const Survey>& survey, MeshResult& result);
// The rows are made from `survey` whenever they are walked.
void add_rows(const std::shared_ptr<const Survey>& survey, MeshResult& result);

// `row` is a parameter so that a long walk reuses its memory.
void fill_row(const Survey& survey, const PathResult& result, PathRow& row);

}  // namespace rackgauge::mesh
