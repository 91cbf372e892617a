#include "base/time_range.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/safe_text.h"
#include "base/units.h"

namespace rackgauge {
namespace {

// Each `take` drops what it names from the front of the text, or else leaves the text as it is.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  // 2027-01-31 or 20270131.
  std::optional<std::tm> take_date() {
    TimeScanner ahead = *this;
    const int year = ahead.take_digits(4, 4);
    const bool has_dashes = ahead.take("-");
    const int month = ahead.take_digits(has_dashes ? 1 : 2, 2);
    const int day = ahead.take("-") == has_dashes ? ahead.take_digits(has_dashes ? 1 : 2, 2) : -1;
    if (year < 1970 || year > kLastYear || month < 0 || day < 0) return std::nullopt;
    if (!(std::chrono::year(year) / month / day).ok()) return std::nullopt;
    *this = ahead;
    return std::tm{.tm_mday = day, .tm_mon = month - 1, .tm_year = year - 1900};
  }

  // 9:05 or 09:05:30.25; after a date also 0905 or 090530.25.
  std::optional<Nanos> take_time_of_day(bool follows_date) {
    TimeScanner ahead = *this;
    const int hour = ahead.take_digits(1, 2);
    const bool has_colons = ahead.take(":");
    const int minute = has_colons || follows_date ? ahead.take_digits(2, 2) : -1;
    const bool has_seconds = has_colons ? ahead.take(":") : ahead.digits_ahead() > 0;
    const int second = has_seconds ? ahead.take_digits(2, 2) : 0;
    if (hour < 0 || minute < 0 || minute > 59 || second < 0 || second > 59) return std::nullopt;
    Nanos time = hour * kHour + minute * kMinute + second * kSecond;
    if (has_seconds && (ahead.take(".") || ahead.take(","))) {
      for (Nanos unit = kSecond / 10; ahead.digits_ahead() > 0; unit /= 10) time += unit * ahead.take_digits(1, 1);
    }
    if (time > kDay) return std::nullopt;
    *this = ahead;
    return time;
  }

  // Z, UTC, +01, +0100 or +01:00.
  std::optional<Nanos> take_zone() {
    TimeScanner ahead = *this;
    ahead.take(" ");
    if (ahead.take("z") || ahead.take("utc") || ahead.take("gmt")) return *this = ahead, 0;
    const int sign = ahead.take("+") ? 1 : ahead.take("-") ? -1 : 0;
    const int hours = ahead.take_digits(2, 2);
    const int minutes = ahead.take(":") || !ahead.at_end() ? ahead.take_digits(2, 2) : 0;
    if (sign == 0 || hours < 0 || hours > 14 || minutes < 0 || minutes > 59) return std::nullopt;
    *this = ahead;
    return sign * (hours * kHour + minutes * kMinute);
  }

 private:
  static constexpr int kLastYear = 2115;  // The last before kNever.

  size_t digits_ahead() const { return std::min(rest_.find_first_not_of("0123456789"), rest_.size()); }

  // -1 if there are too few.
  int take_digits(size_t fewest, size_t most) {
    const std::string_view digits = rest_.substr(0, std::min(digits_ahead(), most));
    return digits.size() >= fewest && take(digits) ? parse_number<int>(digits).value_or(-1) : -1;
  }

  std::string_view rest_;
};

// When the clocks of `zone`, or else the local ones, show that time on that date.
Nanos unix_time_on(std::tm date, Nanos since_midnight, std::optional<Nanos> zone) {
  date.tm_hour = static_cast<int>(since_midnight / kHour);
  date.tm_min = static_cast<int>(since_midnight % kHour / kMinute);
  date.tm_sec = 0;
  date.tm_isdst = -1;
  return (zone ? timegm(&date) * kSecond - *zone : std::mktime(&date) * kSecond) + since_midnight % kMinute;
}

// A time of day on the days before, of and after `moment`, in order.
std::array<Nanos, 3> occurrences_around(const TypedTime& time, Nanos moment) {
  const time_t seconds = (moment + time.zone.value_or(0)) / kSecond;
  std::tm date{};
  time.zone ? gmtime_r(&seconds, &date) : localtime_r(&seconds, &date);
  std::array<Nanos, 3> times{};
  --date.tm_mday;
  for (Nanos& each : times) {
    each = unix_time_on(date, time.since_midnight, time.zone);
    ++date.tm_mday;
  }
  return times;
}

// Its last occurrence within `span`, or else the one nearest to that.
Nanos occurrence_in(const TypedTime& time, TimeSpan span) {
  return std::ranges::min(occurrences_around(time, span.last), {}, [&](Nanos each) {
    return std::pair(std::max({span.first - each, each - span.last, Nanos{0}}), -each);
  });
}

Nanos occurrence_from(const TypedTime& time, Nanos start) {
  return std::ranges::min(occurrences_around(time, start), {},
                          [&](Nanos each) { return std::pair(each < start, each); });
}

}  // namespace

std::string TimeSpan::text() const {
  const auto date = [](Nanos time) { return format_utc(std::max<Nanos>(time, 0)); };
  if (first == -kNever) return last == kNever ? "at any time" : "up to " + date(last);
  return last == kNever ? fmt::format("from {} on", date(first))
                        : fmt::format("from {} to {}", date(first), date(last));
}

std::string format_long_time(double nanoseconds) {
  if (nanoseconds < 3 * kMinute) return format_time(nanoseconds);
  const bool in_minutes = nanoseconds < 3 * kHour;
  const double count = nanoseconds / static_cast<double>(in_minutes ? kMinute : kHour);
  return (count < 100 ? fmt::format("{:.3g}", count) : fmt::format("{:.0f}", count)) + (in_minutes ? " min" : " h");
}

TypedTime TypedTime::parse(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  if (lower == "now") return {unix_ns()};
  TimeScanner scanner(lower);
  const std::optional<std::tm> date = scanner.take_date();
  const bool has_time = !date || scanner.take("t") || scanner.take(" ");
  const std::optional<Nanos> time = has_time ? scanner.take_time_of_day(date.has_value()) : std::nullopt;
  const std::optional<Nanos> zone = scanner.take_zone();
  if (scanner.at_end() && time && !date) return {.since_midnight = *time, .zone = zone};
  if (scanner.at_end() && time && date) return {unix_time_on(*date, *time, zone)};
  if (scanner.at_end() && date && !has_time) return {unix_time_on(*date, 0, zone), unix_time_on(*date, kDay, zone) - 1};

  const double seconds = parse_number<double>(lower.substr(lower.starts_with('@') ? 1 : 0)).value_or(-1);
  if (seconds >= 0 && seconds < to_seconds(kNever)) {
    // Apart, since the product in nanoseconds has more digits than a double holds.
    const double whole = std::floor(seconds);
    return {static_cast<Nanos>(whole) * kSecond + std::llround((seconds - whole) * 1e6) * kMicrosecond};
  }
  throw usage_error(fmt::format("'{}' is not a date or a time of day", terminal_text(text)),
                    "write it like 14:05, 2027-01-31T14:05:30 or 2027-01-31, with Z or +01:00 after it unless it is "
                    "local time; or give Unix seconds");
}

TimeSpan TimeRange::resolve(TimeSpan samples) const {
  TimeSpan span = TimeSpan::always();
  if (to && to->unix_time) span.last = to->end_of_day.value_or(*to->unix_time);
  if (from) {
    span.first = from->unix_time      ? *from->unix_time
                 : span.last < kNever ? occurrence_in(*from, {0, span.last})
                                      : occurrence_in(*from, samples);
  }
  if (to && !to->unix_time) span.last = from ? occurrence_from(*to, span.first) : occurrence_in(*to, samples);
  if (last) span.first = (to ? span.last : samples.last) - *last;
  if (span.is_empty()) throw usage_error("--from is later than --to", "give the earlier time first");
  return span;
}

void declare_time_range(Options& options, TimeRange& range, std::string_view end) {
  const Parser<TypedTime> moment{"WHEN", TypedTime::parse};
  options.add("--from", range.from, moment,
              "Use only samples from this time on: 14:05, 2027-01-31T14:05:30 or Unix seconds; local time unless Z or "
              "+01:00 follows");
  options.add("--to", range.to, moment, "Use only samples up to this time");
  options.add("--last", range.last, Parser<Nanos>{"TIME", parse_time},
              fmt::format("Use only samples from this long before {}, or before --to", end));
}

void check_time_range(const Options& options, const TimeRange& range) {
  options.refuse_together("--last", "--from", "give one of them");
  // As Unix seconds, "1405" would choose every sample without a word. After --to it chooses none, which is an error.
  for (const std::string& typed : options["--from"].typed) {
    if (typed.size() >= 3 && typed.size() <= 6 && parse_number<unsigned>(typed))
      throw usage_error(fmt::format("--from: as Unix seconds, {} is in 1970", typed), "write a time of day like 14:05");
  }
  range.resolve({0, unix_ns()});
}

}  // namespace rackgauge
