// A made-up /sys and /proc, through every probe and check. A vertical tab starts the files that have changed since the
// baseline, or else a baseline's JSON.
#include "base/json/codec.h"
#include "fuzz/check_tree.h"
#include "fuzz/targets.h"
#include "inventory/dcb.h"

namespace rackgauge::fuzz {

void node_check(std::string_view input) {
  // The same bytes, as a reply of rtnetlink.
  inventory::pfc_priorities_in(input);
  const FileTree tree(sources::take_until(input, '\v'));
  NodeResult baseline;
  if (input.starts_with('{')) {
    accepts([&] { baseline = from_json<NodeResult>(input); });
  } else {
    baseline = check_tree(tree, nullptr);
    tree.add(input);
  }
  if (!input.empty()) check_tree(tree, &baseline);
}

}  // namespace rackgauge::fuzz
