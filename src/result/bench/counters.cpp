#include "result/bench/counters.h"

namespace rackgauge {
namespace {

template <typename Found, typename Value>
Found entry_named(const Dictionary<Value>& entries, std::string_view name) {
  for (const auto& [key, value] : entries) {
    if (key == name) return value;
  }
  return {};
}

}  // namespace

std::optional<double> CounterSample::count(std::string_view name) const {
  return entry_named<std::optional<double>>(counts, name);
}

std::optional<double> CounterSample::value(const CounterInfo& counter) const {
  return entry_named<std::optional<double>>(counter.is_metric() ? metrics : counts, counter.name);
}

std::optional<double> CounterTotals::value_per_op(const CounterInfo& counter) const {
  return counter.is_metric() ? std::nullopt : entry_named<std::optional<double>>(per_op, counter.name);
}

std::string_view CounterTotals::reason(const CounterInfo& counter) const {
  return entry_named<std::string_view>(reasons, counter.name);
}

}  // namespace rackgauge
