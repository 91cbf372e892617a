#pragma once

#include "fuzz/file_tree.h"
#include "result/node/result.h"

namespace rackgauge::fuzz {

// Runs every probe and check of `check` on the tree, and requires the outcome to agree with the findings.
NodeResult check_tree(const FileTree& tree, const NodeResult* baseline);

}  // namespace rackgauge::fuzz
