#pragma once

#include "cpu/events/catalog.h"
#include "cpu/layout.h"
#include "cpu/metrics/expression.h"

namespace rackgauge::cpu {

// The facts about a machine that formulas call #smt_on, #num_cores and so on. Each is found when first needed.
class Literals {
 public:
  explicit Literals(const Catalog& catalog) : catalog_(catalog) {}

  // Names are in lower case, with their #. Both throw for an unknown one. What the machine does not tell is NaN.
  double get(const std::string& name);
  void set(const std::string& name, double value);

 private:
  double find(const std::string& name);
  double count_of(size_t Layout::*member);

  const Catalog& catalog_;
  std::optional<Layout> layout_;
  std::map<std::string, double> values_;
};

// An expression for one machine: other metrics are written in, literals have their values, and the branches that those
// rule out are gone.
class Formula {
 public:
  // `text` is `entry`'s formula or its threshold. Throws an Error that names the entry at fault.
  Formula(std::string_view text, const MetricEntry& entry, const Catalog& catalog, Literals& literals);

  // The events that it needs, duration_time among them.
  const std::vector<Event>& inputs() const { return inputs_; }
  // A literal that it needs and that this machine does not tell.
  const std::optional<std::string>& unknown_literal() const { return unknown_literal_; }

  // `values` has one for each input.
  double evaluate(std::span<const double> values) const;

 private:
  Expression nodes_;  // A name's first operand is its place in inputs_.
  std::vector<Event> inputs_;
  std::optional<std::string> unknown_literal_;
};

}  // namespace rackgauge::cpu
