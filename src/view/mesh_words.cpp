#include "view/mesh_words.h"

#include <fmt/format.h>

#include <map>

namespace rackgauge::mesh {
namespace {

constexpr size_t kLongestWholeHostName = 12;

bool is_short_name(const std::string& name) { return name.size() <= kLongestWholeHostName; }

bool are_short_names(const std::vector<std::string>& names) { return std::ranges::all_of(names, is_short_name); }

// Takes off the end that all share, from one of `separators` on.
void drop_common_end(std::vector<std::string>& names, std::string_view separators) {
  std::string_view end = names.front();
  for (const std::string& name : names) {
    while (!end.empty() && (end.size() >= name.size() || !name.ends_with(end))) end.remove_prefix(1);
  }
  const size_t length = end.size() - std::min(end.find_first_of(separators), end.size());
  for (std::string& name : names) name.resize(name.size() - length);
}

// Takes off the start that all share, up to its last separator, or else up to the number in which they differ.
void drop_common_start(std::vector<std::string>& names) {
  std::string_view start = names.front();
  for (const std::string& name : names) {
    while (!start.empty() && (start.size() >= name.size() || !name.starts_with(start))) start.remove_suffix(1);
  }
  size_t length = start.find_last_of("-_.") + 1;
  if (start.size() - length > kLongestWholeHostName / 2) {
    const auto is_letter = [](unsigned char byte) { return std::isalpha(byte) != 0; };
    length = std::max<size_t>(length, start.rend() - std::find_if(start.rbegin(), start.rend(), is_letter));
  }
  for (std::string& name : names) name.erase(0, length);
}

void shorten_alike(std::vector<std::string>& names) {
  drop_common_end(names, ".");
  if (!are_short_names(names)) drop_common_start(names);
  if (!are_short_names(names)) drop_common_end(names, "-_.");
}

}  // namespace

std::string figure_text(PathFigure figure, double value) {
  if (!std::isfinite(value)) return {};
  if (figure == PathFigure::kBandwidth) return format_bit_rate(value);
  return figure == PathFigure::kLoss ? format_percent(value) : percentile_text(value);
}

std::string step_label(const RailStep& step) {
  std::vector<std::string> parts = {
      step.device, step.step == 0 ? "" : fmt::format("step {}", step.step),
      step.size_bytes == 0 ? "" : format_size(step.size_bytes),
      std::isfinite(step.target_ops_per_s) ? format_rate(step.target_ops_per_s) + " ops/s" : ""};
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, ", "));
}

double line_rate_share(const MeshResult& result, const FleetFigures& fleet) {
  if (std::isfinite(fleet.line_rate_share)) return fleet.line_rate_share;
  const auto rail = std::ranges::find(result.rails, fleet.device, &TestedRail::device);
  const bool is_known =
      !fleet.local && rail != result.rails.end() && rail->line_rate && rail->line_rate->payload_bytes_per_s > 0;
  return is_known ? fleet.usual.bytes_per_s / rail->line_rate->payload_bytes_per_s : kUnmeasured;
}

std::string line_rate_text(const TestedRail& rail) {
  if (!rail.line_rate || !std::isfinite(rail.line_rate->bits_per_s)) return {};
  return fmt::format("{}, by {}", format_bit_rate(rail.line_rate->bits_per_s / 8),
                     rail.line_rate->is_expected() ? "--expect" : "its ports");
}

std::string gpu_memory_text(const TestedRail& rail) {
  std::map<std::string_view, size_t> ranks;
  for (const RailPort& port : rail.ports) {
    if (!port.memory.empty()) ++ranks[port.memory];
  }
  std::vector<std::string> parts;
  parts.reserve(ranks.size());
  for (const auto& [memory, count] : ranks)
    parts.push_back(fmt::format("{}{}", memory, count == rail.ports.size() ? "" : " on " + counted(count, "rank")));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::vector<std::string> distinct_parts(std::vector<std::string> names) {
  if (are_short_names(names)) return names;
  shorten_alike(names);
  // A few hosts of another pattern, such as a spare, leave the rest no start in common.
  std::vector<std::string> long_names;
  std::ranges::copy_if(names, std::back_inserter(long_names), std::not_fn(is_short_name));
  if (long_names.size() < 2) return names;
  shorten_alike(long_names);
  const std::set<std::string> taken(names.begin(), names.end());
  if (std::ranges::any_of(long_names, [&](const std::string& name) { return taken.contains(name); })) return names;
  for (auto next = long_names.begin(); std::string & name : names) {
    if (!is_short_name(name)) name = std::move(*next++);
  }
  return names;
}

}  // namespace rackgauge::mesh
