#include "view/timeline/timeline.h"

#include "base/safe_text.h"
#include "base/units.h"

namespace rackgauge::timeline {
namespace {

constexpr auto kLabels = std::to_array<Named<Method>>({{"monotonic clock", Method::kMonotonic},
                                                       {"aligned by wall clock", Method::kWallClock},
                                                       {"aligned by clock calibration", Method::kCalibration},
                                                       {"not aligned: own clock", Method::kOwnClock},
                                                       {"not aligned: placed apart", Method::kApart}});
constexpr auto kClocks = std::to_array<Named<Part::Clock>>(
    {{"monotonic", Part::kMonotonic}, {"wall-clock", Part::kWall}, {"own", Part::kOwn}});

void require_one_boot(const Input& input) {
  const Part& part = input.parts.front();
  if (input.parts.size() == 1 && part.clock == Part::kMonotonic && !part.is_empty()) return;
  throw usage_error(fmt::format("--captured-with: '{}' is not on the monotonic clock of one boot", part.file),
                    "name a result of bench or stat, or a recording of one boot");
}

std::string title_of(const Part& part, std::string_view file) {
  return terminal_text(fmt::format("{} ({}{}{})", file, part.kind, part.host.empty() ? "" : " on ", part.host));
}

// A viewer has little room for a name, and the label after it must still show.
std::string_view short_name(const Part& part, std::span<const Part> parts) {
  const auto last_of = [](std::string_view path) { return path.substr(path.rfind('/') + 1); };
  const auto is_namesake = [&](const Part& other) {
    return other.file != part.file && last_of(other.file) == last_of(part.file);
  };
  return std::ranges::any_of(parts, is_namesake) ? part.file : last_of(part.file);
}

}  // namespace

Timeline::Timeline(const std::vector<std::string>& files, std::optional<size_t> companion,
                   const rgp::Progress& progress) {
  std::optional<size_t> companion_part;
  for (size_t index = 0; index < files.size(); ++index) {
    progress(static_cast<double>(index) / files.size());
    const Input& input = inputs_.emplace_back(read_input(files[index]));
    if (index == companion) {
      require_one_boot(input);
      companion_part = parts_.size();
    }
    parts_.insert(parts_.end(), input.parts.begin(), input.parts.end());
    warnings_.insert(warnings_.end(), input.warnings.begin(), input.warnings.end());
  }
  alignment_ = align(parts_, companion_part);
}

void Timeline::write(Buffer& out, const rgp::Progress& progress) const {
  TraceWriter writer(out, alignment_.clock == Part::kMonotonic);
  // A viewer sorts tracks by name.
  const size_t digits = fmt::formatted_size("{}", parts_.size());
  for (size_t index = 0; const Input& input : inputs_) {
    progress(static_cast<double>(index) / parts_.size());
    std::vector<Place> places;
    for (const Part& part : input.parts) {
      const Placement& placement = alignment_.placements[index];
      const std::string_view label = part.is_empty() ? "empty" : name_of(kLabels, placement.method);
      const Track root = writer.add_track(
          TraceWriter::kTop,
          fmt::format("{:0{}}. {} [{}]", index + 1, digits, title_of(part, short_name(part, parts_)), label));
      places.push_back({root, placement.shift});
      writer.set_shift(placement.shift);
      if (!part.is_empty())
        writer.slice(writer.add_track(root, "Alignment"), part.first, part.last, "alignment", placement.explanation);
      ++index;
    }
    writer.set_shift(places.front().shift);
    input.draw(writer, places);
  }
}

std::string Timeline::clock_text() const {
  if (!alignment_.reference) return "The trace is empty.";
  const size_t reference = *alignment_.reference;
  if (alignment_.clock == Part::kWall) return "Times are nanoseconds since 1970.";
  const Nanos shift = alignment_.placements[reference].shift;
  return fmt::format("Times are on the {}clock of '{}'{}.",
                     parts_[reference].clock == Part::kMonotonic ? "monotonic " : "", parts_[reference].file,
                     shift == 0 ? "" : fmt::format(", plus {} so that none is negative", format_time(shift)));
}

std::string Timeline::text(Style style) const {
  Nanos origin = kNever;
  for (size_t index = 0; index < parts_.size(); ++index) {
    if (!parts_[index].is_empty()) origin = std::min(origin, start_of(index));
  }
  std::string text;
  for (size_t index = 0; index < parts_.size(); ++index) {
    const Placement& placement = alignment_.placements[index];
    text += style.bold(title_of(parts_[index], parts_[index].file));
    if (!parts_[index].is_empty())
      text += fmt::format(": from {}, for {}", format_time(start_of(index) - origin), format_time(length_of(index)));
    text += fmt::format("\n    {}\n", placement.method == Method::kApart ? style.caution(placement.explanation)
                                                                         : placement.explanation);
  }
  return text + clock_text() + '\n';
}

void Timeline::add_to(JsonWriter& json) const {
  json.add("clock", name_of(kClocks, alignment_.clock));
  json.add("reference", alignment_.reference);
  json.open_array("inputs");
  for (size_t index = 0; index < parts_.size(); ++index) {
    const Part& part = parts_[index];
    const Placement& placement = alignment_.placements[index];
    const auto unless_empty = [&](Nanos time) { return part.is_empty() ? std::nullopt : std::optional(time); };
    json.open_row();
    json.add("file", part.file);
    json.add("kind", part.kind);
    json.add_known("host", part.host);
    json.add_known("boot_id", part.boot_id);
    json.add("alignment", name_of(kMethods, placement.method));
    json.add("explanation", placement.explanation);
    json.add("shift_ns", unless_empty(placement.shift));
    json.add("start_ns", unless_empty(start_of(index)));
    json.add("duration_ns", unless_empty(length_of(index)));
    json.close();
  }
  json.close();
  json.open_array("warnings");
  for (const std::string& warning : warnings_) json.add({}, warning);
  json.close();
}

}  // namespace rackgauge::timeline
