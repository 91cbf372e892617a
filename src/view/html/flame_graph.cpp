#include "view/html/flame_graph.h"

#include <fmt/format.h>

#include <map>

#include "base/json/writer.h"
#include "base/safe_text.h"
#include "view/html/plot.h"
#include "view/html/widgets.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostFlameBoxes = 10'000;
constexpr size_t kDeepestFlame = 200;

// What a box says, and the class that colours it.
using FlameLabel = std::pair<std::string, std::string_view>;

// Stacks as lists of labels, which are numbered in the order of their text.
struct FlamePaths {
  struct Path {
    std::vector<uint32_t> labels;
    double weight;
  };

  std::vector<FlameLabel> labels;
  std::vector<Path> paths;
  bool has_cut_stacks = false;
};

struct FlameBox {
  size_t depth;
  double start;
  double weight;
  uint32_t label;
};

std::string_view class_of_frame(FrameKind kind, ThreadState state) {
  if (kind != FrameKind::kUser || state == ThreadState::kRunning) return name_of(kFrameKinds, kind);
  return name_of(kThreadStates, state);
}

FlamePaths paths_of(const ProfileResult& profile, bool off_cpu) {
  FlamePaths all;
  std::map<FlameLabel, uint32_t> numbers;
  const auto number_of = [&](std::string_view name, std::string_view style) {
    return numbers.try_emplace({terminal_text(name), style}, numbers.size()).first->second;
  };
  std::vector<std::array<std::optional<uint32_t>, kThreadStates.size()>> of_function(profile.functions.size());
  for (const ProfileResult::Stack& stack : profile.stacks) {
    if ((stack.state != ThreadState::kRunning) != off_cpu || ProfileResult::weight_of(stack) == 0) continue;
    std::vector<uint32_t> path;
    if (off_cpu) {
      path.push_back(number_of(stack.state == ThreadState::kBlocked ? "Blocked" : "Waiting for a CPU",
                               name_of(kThreadStates, stack.state)));
    }
    path.push_back(number_of(stack.thread, "thread"));
    const auto add = [&](std::span<const uint32_t> frames) {
      for (const uint32_t frame : frames) {
        const ProfileResult::Function& function = profile.functions[frame];
        std::optional<uint32_t>& number = of_function[frame][static_cast<size_t>(stack.state)];
        if (!number) number = number_of(function.name, class_of_frame(function.kind, stack.state));
        path.push_back(*number);
      }
    };
    const std::span frames(stack.frames);
    if (frames.size() <= kDeepestFlame) {
      add(frames);
    } else {
      all.has_cut_stacks = true;
      add(frames.first(kDeepestFlame / 2));
      path.push_back(number_of("[frames left out]", "marker"));
      add(frames.last(kDeepestFlame / 2));
    }
    all.paths.push_back({std::move(path), static_cast<double>(ProfileResult::weight_of(stack))});
  }

  std::vector<uint32_t> rank(numbers.size());
  for (const auto& [label, number] : numbers) {
    rank[number] = all.labels.size();
    all.labels.push_back(label);
  }
  for (FlamePaths::Path& path : all.paths) {
    for (uint32_t& label : path.labels) label = rank[label];
  }
  std::ranges::sort(all.paths, {}, &FlamePaths::Path::labels);
  return all;
}

// Keeps the widest. No box is wider than its caller's, so every one that is kept has that below it.
bool keep_widest(std::vector<FlameBox>& boxes) {
  if (boxes.size() <= kMostFlameBoxes) return false;
  std::ranges::nth_element(boxes, boxes.begin() + kMostFlameBoxes, {},
                           [](const FlameBox& box) { return std::tuple(-box.weight, box.depth, box.start); });
  boxes.resize(kMostFlameBoxes);
  return true;
}

// Sorted paths that share a prefix are neighbours, so one sweep finds each box. Returns whether any was left out.
bool lay_out(const FlamePaths& all, std::vector<FlameBox>& boxes) {
  bool has_left_out = false;
  std::vector<FlameBox> open;
  const auto close_from = [&](size_t depth) {
    for (; open.size() > depth; open.pop_back()) boxes.push_back(open.back());
    if (boxes.size() > 4 * kMostFlameBoxes) has_left_out |= keep_widest(boxes);
  };
  double position = 0;
  for (const FlamePaths::Path& path : all.paths) {
    close_from(std::ranges::mismatch(open, path.labels, {}, &FlameBox::label).in1 - open.begin());
    while (open.size() < path.labels.size()) open.push_back({open.size(), position, 0, path.labels[open.size()]});
    for (FlameBox& box : open) box.weight += path.weight;
    position += path.weight;
  }
  close_from(0);
  has_left_out |= keep_widest(boxes);
  std::ranges::sort(boxes, {}, [](const FlameBox& box) { return std::pair(box.start, box.depth); });
  return has_left_out;
}

// Each box is [depth, start, weight, label], after its caller's.
void add_flame(JsonWriter& json, const FlamePaths& all, const std::vector<FlameBox>& boxes) {
  double total = 0;
  for (const FlamePaths::Path& path : all.paths) total += path.weight;
  json.add("total", total);
  std::map<uint32_t, size_t> places;
  json.open_array("labels", JsonWriter::kOneLine);
  for (const FlameBox& box : boxes) {
    if (!places.try_emplace(box.label, places.size()).second) continue;
    json.open_array({}, JsonWriter::kOneLine);
    json.add({}, brief_name(all.labels[box.label].first));
    json.add({}, all.labels[box.label].second);
    json.close();
  }
  json.close();
  json.open_array("boxes", JsonWriter::kOneLine);
  for (const FlameBox& box : boxes)
    json.add_plain({}, fmt::format("[{},{},{},{}]", box.depth, box.start, box.weight, places[box.label]));
  json.close();
}

Html flame_legend(bool off_cpu) {
  const auto entry = [](std::string_view style, std::string_view words) {
    return markup(R"(<span><span class="key {}"></span>{}</span>)", style, words);
  };
  Html legend = entry("thread", "thread");
  legend +=
      off_cpu ? entry("blocked", "blocked") += entry("runnable", "waiting for a CPU") : entry("user", "user code");
  return legend += entry("kernel", "kernel");
}

}  // namespace

std::string brief_name(std::string_view name) {
  constexpr size_t kLongestFrameName = 200;
  return name.size() <= kLongestFrameName ? std::string(name) : valid_utf8(name.substr(0, kLongestFrameName)) + "...";
}

Html flame_graph(const ProfileResult& profile, bool off_cpu) {
  const FlamePaths all = paths_of(profile, off_cpu);
  if (all.paths.empty()) return {};
  std::vector<FlameBox> boxes;
  const bool has_left_out = lay_out(all, boxes);
  // A stack on the CPU that has a weight has a count, and so there is an event.
  const std::string unit = off_cpu                               ? "ns"
                           : profile.events.front().unit.empty() ? profile.events.front().name
                                                                 : profile.events.front().unit;
  const std::string_view title = off_cpu ? "Off the CPU" : "On the CPU";
  return markup(
      R"(<figure class="flame"><figcaption><b>{}</b><span class="shares">{}</span>)"
      R"(<input type="search" placeholder="Search" aria-label="Search for functions"><button>Reset</button></figcaption>)"
      R"(<output></output><div class="frames" role="img" aria-label="{}"></div>{}{}</figure>)",
      title, flame_legend(off_cpu), title,
      note(joined({"A function is below its caller, and as wide as its share. Click on a function to zoom.",
                   has_left_out ? fmt::format("Only the {} widest are drawn, and searched.", kMostFlameBoxes) : "",
                   all.has_cut_stacks ? fmt::format("A stack of over {} frames lacks its middle.", kDeepestFlame) : ""},
                  " ")),
      data_element([&](JsonWriter& json) {
        json.add("unit", terminal_text(unit));
        add_flame(json, all, boxes);
      }));
}

}  // namespace rackgauge::html
