// What a check sees, and how it says what it found. A check reads no file, so it is a pure function of two inventories.
#pragma once

#include "result/node/result.h"

namespace rackgauge::node {

// Whom a finding is about.
struct About {
  // Adds other names of what is blamed.
  About with(const std::vector<std::string>& more) const;
  // Adds devices that only suffer from it. They are among the finding's subjects, but a waiver of theirs does not cover
  // it.
  About affecting(const std::vector<std::string>& others) const;

  std::string label;  // It heads the message: "GPU 0000:19:00.0". Empty for the host.
  std::vector<std::string> subjects;
  std::vector<std::string> affected;
};

// How far a counter may rise before that is an error.
struct CounterRule {
  std::string name;               // As the message calls it: "link_downed".
  uint64_t least = 1;             // A rise below this is only a warning.
  double per_hour = 0;            // A rise slower than this is only a warning.
  uint64_t ceiling = UINT64_MAX;  // Where the hardware stops counting.
  uint64_t harmless_total = 0;    // A lifetime count up to this is not worth a warning.
};

// A finding before waivers are applied, and before like ones are joined.
struct Draft {
  std::string code;
  Severity severity;
  Outcome outcome;
  About about;
  std::string text;
  std::string remedy;
};

class Findings {
 public:
  Findings(const Inventory& this_node, const Inventory* baseline_node, const std::optional<BaselineInfo>& info,
           bool some_input_is_unread)
      : node(this_node),
        baseline(baseline_node),
        earlier(info && info->is_same_node ? baseline_node : nullptr),
        has_unread(some_input_is_unread),
        age_s_(info ? info->age_s.value_or(0) : 0) {}

  // A text follows its About's label and a colon. It and the remedy start in lower case and have no final full stop.
  // An error fails the node, and is given once for each cause. Warnings and notes whose words are the same are joined.
  void error(std::string code, About about, std::string text, std::string remedy);
  void warning(std::string code, About about, std::string text, std::string remedy);
  void note(std::string code, About about, std::string text, std::string remedy);
  // A warning that makes the outcome inconclusive, since the evidence fits both a fault and a healthy node.
  void undecided(std::string code, About about, std::string text, std::string remedy);
  // The node has nothing that this check applies to: "there is no GPU".
  void absent(std::string reason) { absence_ = std::move(reason); }

  // Judges a device's error counters, in one finding. A rise since `before` is an error if it breaks a rule; a lifetime
  // count alone is a warning. `before` is the same device's in `earlier`, or null.
  void counters(std::string code, About about, std::span<const CounterRule> rules, const Counters& now,
                const Counters* before, std::string remedy);

  // A GPU, an adapter or a bridge, by its address. An adapter's subjects include its names.
  About function(const std::string& address) const;
  About adapter(const Adapter& device) const;
  About port(const Adapter& device, const AdapterPort& one) const;
  About host() const { return {"", {node.identity.name}}; }

  const std::vector<Draft>& drafts() const { return drafts_; }
  const std::string& absence() const { return absence_; }

  const Inventory& node;
  const Inventory* const baseline;  // A good node, or this one earlier. Null without --baseline.
  const Inventory* const earlier;   // The baseline if it is of this node, and otherwise null.
  const bool has_unread;            // Something that this check needs could not be read, so absence proves nothing.

 private:
  std::vector<Draft> drafts_;
  std::string absence_;
  double age_s_;
};

}  // namespace rackgauge::node
