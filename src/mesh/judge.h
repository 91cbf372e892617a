// What a survey comes to. These are pure functions, and every view shows their words.
#pragma once

#include "mesh/survey.h"
#include "result/judgement.h"

namespace rackgauge::mesh {

// Always with an outcome. Errors fail a rack; a warning means that it could not be judged, and so is inconclusive.
Judgement judge(const Survey& survey);

// One sentence that says what to do, such as "replace node317: ...".
std::string verdict_of(const Survey& survey, const Judgement& judgement);

}  // namespace rackgauge::mesh
