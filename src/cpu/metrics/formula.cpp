#include "cpu/metrics/formula.h"

#include <cmath>

#include "base/arch.h"
#include "base/safe_text.h"
#include "base/time.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

constexpr size_t kMaxMetricChain = 200;

double measure_cycle_counter_hz() {
  const Nanos start = monotonic_ns();
  const uint64_t first = read_cycle_counter();
  sleep_for(20 * kMillisecond);
  const Nanos end = monotonic_ns();
  return static_cast<double>(read_cycle_counter() - first) / to_seconds(end - start);
}

using Op = Node::Op;

std::array<double, 3> operands_of(const Node& node, auto value_at) {
  std::array<double, 3> values{};
  for (size_t index = 0; index < node.operand_count(); ++index) values[index] = value_at(node.operands[index]);
  return values;
}

// Writes each metric in once, however often it is used, and works out what is constant.
class Binder {
 public:
  Binder(const Catalog& catalog, Literals& literals) : catalog_(catalog), literals_(literals) {}

  uint32_t bind(std::string_view text, const MetricEntry& entry) {
    const Expression parsed = parse_expression(text);
    std::vector<uint32_t> places;
    for (Node node : parsed) {
      for (size_t index = 0; index < node.operand_count(); ++index) node.operands[index] = places[node.operands[index]];
      places.push_back(node.operand_count() == 0 ? leaf(node, entry) : operation(node));
    }
    return places.back();
  }

  uint32_t bind_metric(const MetricEntry& entry) {
    if (const auto done = bound_.find(&entry); done != bound_.end()) return done->second;
    if (const auto again = std::ranges::find(chain, &entry); again != chain.end()) {
      std::string circle;
      for (const MetricEntry* link : std::span(again, chain.end())) circle += fmt::format("{:.80} -> ", link->name);
      throw Error(fmt::format("the formula is cyclic: {:.400}{:.80}", circle, entry.name));
    }
    if (chain.size() >= kMaxMetricChain)
      throw Error(fmt::format("the formula is too deep: it leads through over {} metrics", kMaxMetricChain));
    chain.push_back(&entry);
    if (!entry.damage.empty()) throw Error(entry.damage);
    const uint32_t place = bind(entry.formula, entry);
    chain.pop_back();
    return bound_[&entry] = place;
  }

  Expression nodes;
  std::vector<const MetricEntry*> chain;  // After an error, it leads to the entry at fault.

 private:
  uint32_t leaf(const Node& node, const MetricEntry& entry) {
    switch (node.op) {
      case Op::kLiteral:
        return std::isnan(literals_.get(node.name)) ? add(node) : constant(literals_.get(node.name));
      case Op::kCpuIs:
        return constant(catalog_.id().matches(node.name) ? 1 : 0);
      case Op::kHasEvent: {
        const std::optional<Event> event = catalog_.find(node.name, entry.pmu);
        return constant(event && !event->encodings.empty() ? 1 : 0);
      }
      case Op::kSourceCount:
        return constant(static_cast<double>(std::max<size_t>(catalog_.get(node.name).encodings.size(), 1)));
      case Op::kName:
        return name(node, entry);
      default:
        return add(node);
    }
  }

  uint32_t name(const Node& node, const MetricEntry& entry) {
    const MetricEntry* metric = metric_named(node.name, entry);
    // In its own formula, a metric's name can only mean the event.
    if (metric != nullptr && (metric != &entry || !catalog_.find(node.name))) return bind_metric(*metric);
    if (node.name.ends_with('R')) {
      const std::optional<Event> event = catalog_.find(node.name, entry.pmu);
      if (event && event->modifiers.retire_latency && event->usual_retire_latency)
        return constant(*event->usual_retire_latency);
    }
    return add(node);
  }

  // Built-in formulas name only events.
  const MetricEntry* metric_named(const std::string& name, const MetricEntry& user) const {
    if (user.file == kBuiltIn) return nullptr;
    const MetricEntry* found = nullptr;
    const auto [first, last] = catalog_.loaded().metrics.equal_range(to_lower(name));
    for (auto other = first; other != last; ++other) {
      if (found == nullptr || other->second.pmu == user.pmu) found = &other->second;
    }
    return found;
  }

  uint32_t operation(const Node& node) {
    const auto is_constant = [&](uint32_t place) { return nodes[place].op == Op::kNumber; };
    const auto [first, second, third] = node.operands;
    if (node.op == Op::kIf && is_constant(second)) return nodes[second].number != 0 ? first : third;
    if (!std::ranges::all_of(std::span(node.operands).first(node.operand_count()), is_constant)) return add(node);
    return constant(node.apply(operands_of(node, [&](uint32_t place) { return nodes[place].number; })));
  }

  uint32_t constant(double number) { return add({.number = number}); }

  uint32_t add(Node node) {
    nodes.push_back(std::move(node));
    return nodes.size() - 1;
  }

  const Catalog& catalog_;
  Literals& literals_;
  std::map<const MetricEntry*, uint32_t> bound_;
};

// Only the nodes that `result` depends on.
Expression pruned(Expression nodes, uint32_t result) {
  std::vector<bool> needed(result + 1);
  needed[result] = true;
  for (size_t place = result + 1; place-- > 0;) {
    for (size_t index = 0; needed[place] && index < nodes[place].operand_count(); ++index)
      needed[nodes[place].operands[index]] = true;
  }
  Expression kept;
  std::vector<uint32_t> new_places(needed.size());
  for (size_t place = 0; place <= result; ++place) {
    if (!needed[place]) continue;
    new_places[place] = kept.size();
    Node& node = kept.emplace_back(std::move(nodes[place]));
    for (size_t index = 0; index < node.operand_count(); ++index)
      node.operands[index] = new_places[node.operands[index]];
  }
  return kept;
}

Event input_named(const std::string& name, const MetricEntry& entry, const Catalog& catalog) {
  if (std::optional<Event> event = catalog.find(name, entry.pmu.starts_with("cpu") ? entry.pmu : ""))
    return *std::move(event);
  // Such a name comes from sysfs, which has it only on that CPU, and only if the kernel is new enough.
  if (entry.file == kBuiltIn || name.find_first_of("-/") != std::string::npos) {
    return {.name = name,
            .obstacle = Obstacle{Obstacle::Code::kUnsupported, "this kernel does not offer the event",
                                 "use a newer kernel, on bare metal"}};
  }
  return catalog.get(name);
}

}  // namespace

double Literals::get(const std::string& name) {
  if (!values_.contains(name)) values_.emplace(name, find(name));
  return values_.at(name);
}

void Literals::set(const std::string& name, double value) {
  get(name);
  values_[name] = value;
}

double Literals::count_of(size_t Layout::*member) {
  if (!layout_) layout_ = Layout::read(catalog_.files());
  return (*layout_).*member == 0 ? NAN : static_cast<double>((*layout_).*member);
}

double Literals::find(const std::string& name) {
  const SystemFiles& files = catalog_.files();
  if (name == "#smt_on") return smt_is_on(files) ? 1 : 0;
  if (name == "#core_wide") return 0;  // A caller that counts whole cores sets it to 1.
  if (name == "#num_cpus") return count_of(&Layout::present);
  if (name == "#num_cpus_online") return static_cast<double>(online_cpus(files).size());
  if (name == "#num_cores") return count_of(&Layout::cores);
  if (name == "#num_dies") return count_of(&Layout::dies);
  if (name == "#num_packages") return count_of(&Layout::packages);
  if (name == "#system_tsc_freq") return measure_cycle_counter_hz();
  if (name == "#has_pmem") return access((files.sysfs / "firmware/acpi/tables/NFIT").c_str(), F_OK) == 0 ? 1 : 0;
  if (name != "#slots") throw usage_error(fmt::format("{:.80} is not a known literal", terminal_text(name)));
  for (const Pmu& pmu : catalog_.pmus()) {
    const uint64_t slots = pmu.is_core ? whole_number(pmu.read("caps/slots")).value_or(0) : 0;
    if (slots != 0) return static_cast<double>(slots);
  }
  return NAN;
}

Formula::Formula(std::string_view text, const MetricEntry& entry, const Catalog& catalog, Literals& literals) {
  Binder binder(catalog, literals);
  try {
    const uint32_t result = text == entry.formula ? binder.bind_metric(entry) : binder.bind(text, entry);
    nodes_ = pruned(std::move(binder.nodes), result);
    std::map<std::string, uint32_t> places;
    for (Node& node : nodes_) {
      if (node.op == Op::kLiteral) unknown_literal_ = node.name;
      if (node.op != Op::kName) continue;
      const auto [known, is_new] = places.emplace(to_lower(node.name), inputs_.size());
      if (is_new) inputs_.push_back(input_named(node.name, entry, catalog));
      node.operands[0] = known->second;
    }
  } catch (const Error& error) {
    const MetricEntry& culprit = binder.chain.empty() ? entry : *binder.chain.back();
    const std::string cause = dynamic_cast<const MisspeltName*>(&error) != nullptr
                                  ? fmt::format("{}; {}", error.what(), error.hint())
                                  : error.what();
    throw Error(&culprit == &entry ? cause : fmt::format("{} (in {:.80}, of {})", cause, culprit.name, culprit.file));
  }
}

double Formula::evaluate(std::span<const double> values) const {
  std::vector<double> results;
  results.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    results.push_back(node.op == Op::kName
                          ? values[node.operands[0]]
                          : node.apply(operands_of(node, [&](uint32_t place) { return results[place]; })));
  }
  return results.back();
}

}  // namespace rackgauge::cpu
