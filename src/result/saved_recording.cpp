#include "result/saved_recording.h"

#include <algorithm>

namespace rackgauge {
namespace {

// A pause is a gap if it is longer than both of these.
constexpr Nanos kShortestGap = kMinute;
constexpr int kIntervalsInGap = 10;
// Until the interval is known, a shorter pause is taken for it.
constexpr Nanos kLongestLikelyInterval = 2 * kHour;
// A gap ends a period if it is this long, or this many times as long as the period has been.
constexpr Nanos kGapBetweenPeriods = kHour;
constexpr int kPeriodsInGap = 3;

struct SurveyedFile {
  SavedRecording::Piece piece;
  std::optional<std::string> host;  // Of its first sample.
  TimeSpan span;
};

// Calls `visit` with the time of each dated sample, and returns the first sample's host. It parses little else, and so
// takes a fraction of the time that reading the samples does.
std::optional<std::string> for_each_sample_time(const SavedFile& file, const std::function<void(Nanos)>& visit) {
  std::optional<std::string> host;
  std::ignore = file.for_each_line<AgentSample>(
      [&](const AgentSample& sample) {
        if (!host) host = sample.host.name;
        if (sample.unix_ns > 0 && sample.unix_ns < kNever) visit(sample.unix_ns);
      },
      [&](Nanos time) {
        if (host) visit(time);
        return !host;
      });
  return host;
}

bool has_samples_in(const SurveyedFile& file, TimeSpan range) {
  if (file.span.last < range.first || range.last < file.span.first || file.span.is_empty()) return false;
  bool has_one = range.contains(file.span.first) || range.contains(file.span.last);
  if (!has_one) for_each_sample_time(file.piece.file, [&](Nanos time) { has_one |= range.contains(time); });
  return has_one;
}

std::vector<std::vector<SurveyedFile>> join_pieces(std::vector<SurveyedFile> files) {
  std::ranges::stable_sort(files, {}, [](const SurveyedFile& file) { return file.span.first; });
  std::vector<std::vector<SurveyedFile>> recordings;
  for (const SurveyedFile& file : files) {
    const auto continued = std::ranges::find_if(recordings, [&](const std::vector<SurveyedFile>& pieces) {
      // Lines of a slow source are written late, so two pieces may overlap by a little.
      const TimeSpan before = pieces.back().span;
      const bool follows = before.last < file.span.first ||
                           (before.first < file.span.first && before.last < file.span.last &&
                            before.last - file.span.first < std::min(kShortestGap, (before.last - before.first) / 10));
      return pieces.back().host == file.host && !file.span.is_empty() && !before.is_empty() && follows;
    });
    (continued == recordings.end() ? recordings.emplace_back() : *continued).push_back(file);
  }
  std::ranges::sort(recordings, {}, [](const std::vector<SurveyedFile>& pieces) {
    return std::ranges::min(pieces, {}, [](const SurveyedFile& file) { return file.piece.index; }).piece.index;
  });
  return recordings;
}

TimeSpan span_of_files(std::span<const SurveyedFile> files) {
  TimeSpan all;
  for (const SurveyedFile& file : files)
    all = {std::min(all.first, file.span.first), std::max(all.last, file.span.last)};
  return all;
}

std::string lack_of_samples(std::span<const SurveyedFile> files, TimeSpan range) {
  const TimeSpan span = span_of_files(files);
  const bool is_one = files.size() == 1;
  const std::string subject =
      fmt::format("'{}' {}", files.front().piece.file.name(),
                  is_one ? "has" : fmt::format("and {} have", counted(files.size() - 1, "other file")));
  if (span.is_empty()) return subject + " no sample with a date";
  const bool is_in_gap = span.contains(range.first) && span.contains(range.last);
  return fmt::format("{} no sample {}; {} samples are {}{}", subject, range.text(), is_one ? "its" : "their",
                     span.text(), is_in_gap ? ", with a gap there" : "");
}

}  // namespace

std::vector<std::string> SavedRecording::for_each_sample(
    const std::function<void(const AgentSample&, const Piece&)>& take) const {
  const auto is_wanted = [&](Nanos time) { return !range || (time > 0 && range->contains(time)); };
  std::vector<std::string> warnings;
  for (const Piece& piece : pieces) {
    std::string warning = piece.file.for_each_line<AgentSample>(
        [&](const AgentSample& sample) {
          if (is_wanted(sample.unix_ns)) take(sample, piece);
        },
        is_wanted);
    if (!warning.empty()) warnings.push_back(std::move(warning));
  }
  return warnings;
}

std::vector<SavedRecording> find_recordings(std::span<const SavedFile> files, const TimeRange& range,
                                            const Sink& warn) {
  std::vector<SurveyedFile> surveyed;
  for (size_t index = 0; index < files.size(); ++index) {
    if (files[index].kind() == AgentSample::kName) surveyed.push_back({{index, files[index]}});
  }
  if (surveyed.empty() && range.is_given())
    throw usage_error("--from, --to and --last select samples from an agent's recording, but no input is a recording",
                      "leave them out");
  if (surveyed.size() > 1 || range.is_given()) {
    for (SurveyedFile& file : surveyed)
      file.host = for_each_sample_time(file.piece.file, [&](Nanos time) { file.span.cover(time); });
  }
  const TimeSpan all = span_of_files(surveyed);
  std::optional<TimeSpan> chosen;
  if (range.is_given()) chosen = all.is_empty() ? TimeSpan::always() : range.resolve(all);

  std::vector<SavedRecording> recordings;
  std::vector<std::string> warnings;
  for (const std::vector<SurveyedFile>& pieces : join_pieces(surveyed)) {
    SavedRecording recording{.range = chosen};
    for (const SurveyedFile& file : pieces) {
      if (!chosen || has_samples_in(file, *chosen)) recording.pieces.push_back(file.piece);
    }
    if (recording.pieces.empty()) {
      warnings.push_back(lack_of_samples(pieces, chosen.value()));
    } else {
      recordings.push_back(std::move(recording));
    }
  }
  if (chosen && recordings.empty())
    throw Error(lack_of_samples(surveyed, *chosen),
                "choose a time that has samples, and include its date; a time without Z or an offset is local time");
  for (const std::string& warning : warnings) warn(warning);
  return recordings;
}

std::optional<Nanos> PeriodSplitter::interval() const {
  std::optional<Nanos> shortest;
  for (const auto& [name, source] : sources_) {
    if (source.interval) shortest = std::min(*source.interval, shortest.value_or(kNever));
  }
  return shortest;
}

bool PeriodSplitter::is_gap(Nanos pause) const {
  if (pause <= kShortestGap) return false;
  if (const std::optional<Nanos> usual = interval()) return pause / kIntervalsInGap > *usual;
  // A long pause that comes twice in a row is the interval.
  return pause > kLongestLikelyInterval && std::abs(pause - last_gap_) > pause / 10;
}

PeriodSplitter::Break PeriodSplitter::add(const AgentSample& sample, Nanos time) {
  time = std::clamp<Nanos>(time, 0, kNever);
  if (!time_) time_ = period_start_ = time;
  // The clock may have been set back.
  const Nanos pause = std::abs(time - *time_);
  Break found = Break::kNone;
  if (is_gap(pause)) {
    const bool is_long = pause >= kGapBetweenPeriods || pause / kPeriodsInGap > std::abs(*time_ - period_start_);
    found = is_long && periods_ < kMostPeriods ? Break::kPeriod : Break::kGap;
    last_gap_ = pause;
    sources_.clear();
  }
  if (found == Break::kPeriod) {
    ++periods_;
    period_start_ = time;
  }
  time_ = time;
  for (const SourceSample& each : sample.sources) {
    Source& source = sources_.try_emplace(each.name, Source{time}).first->second;
    if (time > source.time) source.interval = time - source.time;
    source.time = time;
  }
  return found;
}

}  // namespace rackgauge
