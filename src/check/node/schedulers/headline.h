// A check's result in one line, for a scheduler that shows no more.
#pragma once

#include "result/node/result.h"

namespace rackgauge::node {

// Fit for a terminal, and of at most `most_bytes`. What is longer is cut at a character, and ends in "...".
std::string fitted_line(std::string_view text, size_t most_bytes);

// The first finding that explains the outcome, and how many more do: "CODE SUBJECTS: MESSAGE (+2 more)". Subjects that
// the message names are not repeated. Without such a finding it is the outcome's reason.
std::string headline(const NodeResult& result, size_t most_bytes);

}  // namespace rackgauge::node
