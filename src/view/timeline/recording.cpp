// An agent's recording, as a counter track for each series.
#include <unordered_map>

#include "view/perfetto/tracks.h"
#include "view/timeline/readers.h"

namespace rackgauge::timeline {
namespace {

using PartIndex = std::map<std::pair<std::string, std::string>, size_t>;

std::pair<std::string, std::string> boot_of(const Json& sample) {
  const Json& host = member(sample, "host");
  return {text_of(member(host, "name")), text_of(member(host, "boot_id"))};
}

// None if the sample lacks the part's clock.
std::optional<Nanos> time_of(const Json& sample, const Json& source, Part::Clock clock) {
  Nanos time = whole_at(sample, clock == Part::kWall ? "unix_ns" : "monotonic_ns").value_or(0);
  if (const Nanos own = whole_at(source, "monotonic_ns").value_or(0); own > 0 && clock == Part::kMonotonic) time = own;
  return time > 0 ? std::optional(plus(time, 0)) : std::nullopt;
}

// Writes only what changes. A series that is zero throughout, as most are, gets no track.
class Curves {
 public:
  Curves(TraceWriter& writer, Track root) : writer_(writer), tracks_(writer), root_(root) {}

  void add(const std::string& source, const std::string& key, Nanos time, double value) {
    const auto [entry, is_new] = curves_.try_emplace(key);
    Curve& curve = entry->second;
    if (is_new) {
      curve.is_total = std::string_view(key).substr(0, key.find('{')).ends_with("_total");
      curve.first = time;
    }
    // A source that is stale repeats its last sample.
    if (!is_new && time <= curve.time) return;
    if (!curve.is_total) {
      show(curve, source, key, time, value);
    } else if (!is_new && value >= curve.value) {
      show(curve, source, key, curve.time, (value - curve.value) / to_seconds(time - curve.time));
    }
    curve.time = time;
    curve.value = value;
  }

 private:
  struct Curve {
    bool is_total = false;
    Track track = TraceWriter::kTop;
    Nanos first = 0;
    Nanos time = 0;
    double value = 0;
    double shown = 0;
  };

  void show(Curve& curve, const std::string& source, const std::string& key, Nanos time, double value) {
    if (value == curve.shown) return;
    if (curve.track == TraceWriter::kTop) {
      Track parent = tracks_.group(root_, source);
      if (const size_t labels = key.find('{'); labels != std::string::npos)
        parent = tracks_.group(parent, key.substr(0, labels));
      curve.track = curve.is_total ? writer_.add_counter_track(parent, fmt::format("rate({})", key), "/s")
                                   : writer_.add_counter_track(parent, key, "value");
      if (time > curve.first) writer_.count(curve.track, curve.first, 0);
    }
    writer_.count(curve.track, time, curve.shown = value);
  }

  TraceWriter& writer_;
  rgp::Tracks tracks_;
  Track root_;
  std::unordered_map<std::string, Curve> curves_;
};

void draw(const saved::File& file, const PartIndex& index, const std::vector<Part::Clock>& clocks, TraceWriter& writer,
          std::span<const Place> places) {
  std::vector<Curves> curves;
  for (const Place& place : places) curves.emplace_back(writer, place.root);
  // The first pass has warned.
  std::ignore = file.for_each_record([&](const Json& sample) {
    const size_t part = index.at(boot_of(sample));
    writer.set_shift(places[part].shift);
    for (const Json& source : member(sample, "sources")) {
      const std::optional<Nanos> time = time_of(sample, source, clocks[part]);
      const std::string name = text_of(member(source, "name"));
      for (const auto& [key, value] : member(source, "values").items()) {
        if (time && value.is_number()) curves[part].add(name, key, *time, value.get<double>());
      }
    }
  });
}

}  // namespace

Input read_recording(const SharedFile& file) {
  Input input;
  PartIndex index;
  std::vector<Part::Clock> clocks;
  const std::string warning = file->for_each_record([&](const Json& sample) {
    const Nanos monotonic = whole_at(sample, "monotonic_ns").value_or(0);
    const Nanos wall = whole_at(sample, "unix_ns").value_or(0);
    const auto [entry, is_new] = index.try_emplace(boot_of(sample), input.parts.size());
    if (is_new) {
      Part& added = input.parts.emplace_back(part_of(*file, sample));
      // Without a boot's name, a restart could not be told from a clock that ran backwards.
      added.clock = wall > 0 && (monotonic <= 0 || added.boot_id.empty()) ? Part::kWall : Part::kMonotonic;
      clocks.push_back(added.clock);
    }
    Part& part = input.parts[entry->second];
    if (monotonic > 0 && wall > 0) part.moments.push_back({monotonic, wall});
    for (const Json& source : member(sample, "sources")) {
      const std::optional<Nanos> time = time_of(sample, source, part.clock);
      if (time && !member(source, "values").empty()) part.cover(*time, *time);
    }
  });
  if (!warning.empty()) input.warnings.push_back(warning);
  input.draw = [file, index, clocks](TraceWriter& writer, std::span<const Place> places) {
    draw(*file, index, clocks, writer, places);
  };
  return input;
}

}  // namespace rackgauge::timeline
