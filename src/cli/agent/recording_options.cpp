#include "agent/outputs/recording_file.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "cli/agent/options.h"

namespace rackgauge::cli {
namespace {

// Less is a slip, such as 100 for 100M, and would rotate at almost every sample.
constexpr uint64_t kLeastRotationSize = 64 * kKiB;
constexpr uint64_t kMostRotationSize = 1024 * kGiB;
constexpr Nanos kLongestRotationAge = 100 * kDay;
constexpr uint64_t kMostKeptPieces = 10'000;

// With --rotate-keep, taking "7" for seconds or "1m" for a minute would soon delete what the user meant to keep.
Nanos parse_rotation_age(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  if (lower.ends_with('m') || parse_number<double>(lower))
    throw usage_error(fmt::format("'{}' lacks a clear unit", terminal_text(text)), "write it like 30min, 12h or 7d");
  return parsers::time(kSecond, kLongestRotationAge).parse(text);
}

}  // namespace

void declare_recording(Options& options, agent::RecordingSettings& recording) {
  agent::Rotation& rotation = recording.rotation;
  options.add("--record", recording.file, parsers::text("FILE"),
              "Append a JSON line per sample to this file; a .zst name compresses it");
  options.add("--rotate-size", rotation.bytes, parsers::size(kLeastRotationSize, kMostRotationSize),
              "Rotate the recording before it grows beyond this size");
  options.add("--rotate-age", rotation.age, Parser<Nanos>{"TIME", parse_rotation_age},
              "Rotate the recording once its first sample is this old, such as 1d");
  options.add("--rotate-keep", rotation.kept, parsers::count(1, kMostKeptPieces),
              "Keep this many rotated files, and delete the oldest (keep all)");
  options.add_switch("--dynolog-keys", recording.dynolog_keys, "Add dynolog's keys to the JSON");
}

void complete_recording(agent::RecordingSettings& recording, const Options& options) {
  naming("--record", [&] { agent::check_recording_name(recording.file); });
  for (const char* option : {"--rotate-size", "--rotate-age", "--rotate-keep"}) {
    if (options.given(option) && (recording.file.empty() || recording.file == "-"))
      throw usage_error(fmt::format("{} is given, but no file is recorded", option), "add --record FILE");
  }
  if (recording.rotation.kept && !recording.rotation.is_on())
    throw usage_error("--rotate-keep is given, but nothing is rotated", "add --rotate-size or --rotate-age");
}

}  // namespace rackgauge::cli
