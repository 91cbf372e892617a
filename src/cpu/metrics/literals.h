#pragma once

#include <map>
#include <optional>
#include <string>

#include "cpu/events/catalog.h"
#include "cpu/layout.h"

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

}  // namespace rackgauge::cpu
