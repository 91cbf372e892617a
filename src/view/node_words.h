// The words for a checked node that the terminal and the page share.
#pragma once

#include "result/node/result.h"

namespace rackgauge {

// "node7, PowerEdge XE9680, a virtual machine (KVM)".
std::string node_title_words(const NodeResult& result);

// A label and a line for the baseline and for the GPUs' models, where the result has them.
Dictionary<std::string> node_fact_lines(const NodeResult& result);

// Cells that are unknown, or do not apply, are empty. An adapter's further ports have a row each.
struct NodeTable {
  std::vector<std::string> headings;
  std::vector<std::vector<std::string>> rows;
};

// Each GPU beside its nearest adapter. A node without such adapters has no columns for them.
NodeTable node_gpu_table(const node::Inventory& inventory);
// The adapters that are no GPU's nearest.
NodeTable node_adapter_table(const node::Inventory& inventory);

// What --slurm did; empty without it.
std::string node_scheduler_words(const NodeResult& result);

}  // namespace rackgauge
