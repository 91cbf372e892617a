#include "sources/kernel_log/scanner.h"

#include <algorithm>

#include "base/safe_text.h"

namespace rackgauge::sources {
namespace {

constexpr char kEscape = '\x1b';

// Takes out sequences such as "ESC[0;1;31m".
void remove_colours(std::string& line) {
  char* kept = line.data();
  for (LogCursor in{line.c_str()}; *in.at != '\0';) {
    if (*in.at != kEscape) {
      *kept++ = *in.at++;
    } else if (in.advance(1) && in.skip("[")) {
      in.skip_any_of("0123456789;:");
      if (*in.at != '\0') in.advance(1);
    }
  }
  line.resize(kept - line.data());
}

// A log that was pasted from a ticket or a web page may have no-break spaces.
void restore_spaces(std::string& line) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  for (size_t at = line.find(kNoBreakSpace); at != std::string::npos; at = line.find(kNoBreakSpace, at))
    line.replace(at, kNoBreakSpace.size(), " ");
}

// gzip, xz, zstd, bzip2, zip, and the journal's own files.
bool starts_packed_data(LogCursor line) {
  for (const char* magic : {"\x1f\x8b", "\3757zXZ", "\x28\xb5\x2f\xfd", "BZh9", "PK\x03\x04", "LPKSHHRH"}) {
    if (line.starts_with(magic)) return true;
  }
  return false;
}

}  // namespace

// Zero bytes are dropped, since a crash leaves runs of them in a syslog. That also makes ASCII of UTF-16.
void LogScanner::add(std::string_view piece) {
  piece_ = piece;
  const char* const end = piece_.c_str() + piece_.size();
  for (const char* at = piece_.c_str(); at != end;) {
    const size_t plain = std::strcspn(at, "\n\r\x1b\x01\x02\x03\x04\x05\x06\x1f");
    line_.append(at, std::min(plain, kLongestLine - line_.size()));
    at += plain;
    if (at == end) break;
    const char special = *at++;
    if (special == '\n' || special == '\r') {
      finish();
    } else if (special != '\0') {
      special == kEscape ? void(has_colour_ = true) : void(++control_bytes_);
      if (line_.size() < kLongestLine) line_ += special;
    }
  }
}

void LogScanner::finish() {
  if (has_colour_) remove_colours(line_);
  restore_spaces(line_);
  if (!line_.empty()) take_line();
  line_.clear();
  has_colour_ = false;
}

bool LogScanner::has_binary_data() const {
  // dmesg and syslog escape these bytes, but a serial console may let a few through.
  constexpr uint64_t kMostStrayBytes = 32;
  return has_packed_data_ || control_bytes_ > kMostStrayBytes;
}

void LogScanner::take_line() {
  const char* const text = line_.c_str();
  if (++lines_ == 1 || control_bytes_ > 0) has_packed_data_ |= starts_packed_data({text});
  if (has_kernel_lines_ && !may_be_about_hardware(text)) return;
  LogLine line = split_log_line(text);
  if (lines_ == 1 && line.sequence > 0U) overwritten_before_ = line.since_boot;
  const std::optional<LogMessage> message = matcher_.match(line);
  has_kernel_lines_ = has_kernel_lines_ || line.author == LogAuthor::kKernel ||
                      (line.author == LogAuthor::kUnknown && (message || line.message.starts_with("Linux version ")));
  if (message) message->is_recovery ? note_recovery(*message, line) : count(*message, line);
}

void LogScanner::count(const LogMessage& message, const LogLine& line) {
  const unsigned number = message.number.value_or(0);
  key_ = message.pci;
  key_ += ' ';
  key_ += message.interface;
  key_ += static_cast<char>(message.topic);
  key_ += static_cast<char>(message.gravity);
  key_.append(reinterpret_cast<const char*>(&number), sizeof number);
  auto place = places_.find(key_);
  if (place == places_.end()) {
    size_t& class_size = class_sizes_[message.gravity >= node::Gravity::kFault     ? 0
                                      : message.topic == node::LogTopic::kLinkLoss ? 1
                                                                                   : 2];
    has_dropped_events_ |= class_size == kMostEventsOfAClass;
    if (class_size == kMostEventsOfAClass) return;
    ++class_size;
    place = places_.emplace(key_, tallies_.size()).first;
    tallies_.push_back({{.topic = message.topic,
                         .gravity = message.gravity,
                         .pci = message.pci,
                         .interface = terminal_text(message.interface),
                         .number = message.number,
                         .message = terminal_text(std::string_view(line.message.at).substr(0, kLongestQuote))}});
  }
  Tally& tally = tallies_[place->second];
  tally.counts[message.wording] += line.repeats;
  if (now_ && line.since_boot >= *now_ - kDay) tally.counts_in_last_day[message.wording] += line.repeats;
  tally.latest = line.since_boot;
  tally.is_from_probing = message.is_from_probing;
  tally.event.is_mended = false;
}

void LogScanner::note_recovery(const LogMessage& recovery, const LogLine& line) {
  constexpr Nanos kLongestProbing = kMinute;
  // A recovery counts only in a log whose lines are dated.
  if (!now_ || !line.since_boot) return;
  for (Tally& tally : tallies_) {
    node::KernelEvent& event = tally.event;
    // One driver serves the GPUs and the NVSwitches.
    const node::LogTopic topic = event.topic == node::LogTopic::kSxid ? node::LogTopic::kXid : event.topic;
    const bool is_of_this_load = tally.is_from_probing && tally.latest > *line.since_boot - kLongestProbing;
    if (topic == recovery.topic && (recovery.pci.empty() || recovery.pci == event.pci) && !is_of_this_load)
      event.is_mended = true;
  }
}

std::optional<double> LogScanner::age_of(std::optional<Nanos> since_boot) const {
  if (!now_ || !since_boot) return std::nullopt;
  return to_seconds(std::max<Nanos>(*now_ - *since_boot, 0));
}

node::KernelLog LogScanner::log() const {
  node::KernelLog log{.lines = lines_, .overwritten_before_s = age_of(overwritten_before_)};
  for (const Tally& tally : tallies_) {
    node::KernelEvent& event = log.events.emplace_back(tally.event);
    event.count = std::ranges::max(tally.counts);
    event.age_s = age_of(tally.latest);
    if (event.age_s) event.count_in_last_day = std::ranges::max(tally.counts_in_last_day);
  }
  return log;
}

}  // namespace rackgauge::sources
