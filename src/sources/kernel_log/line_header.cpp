#include "sources/kernel_log/line_header.h"

namespace rackgauge::sources {
namespace {

// "6,3964,206764307,-;" holds the priority, the sequence number and microseconds. User space may have written it.
bool skip_kmsg_header(LogLine& line) {
  constexpr size_t kMicrosecondDigits = 15;  // 31 years.
  LogCursor in = line.message;
  if (!in.take_number(4) || !in.skip(",")) return false;
  const std::optional<uint64_t> sequence = in.take_number(19);
  if (!sequence || !in.skip(",")) return false;
  const std::optional<uint64_t> microseconds = in.take_number(kMicrosecondDigits);
  if (!microseconds || !in.skip_past(";")) return false;
  line = {LogAuthor::kKernel, in, 1, sequence, static_cast<Nanos>(*microseconds) * kMicrosecond};
  return true;
}

// "[   12.345678]", "[Sun Feb 23 16:24:18 2025]" in any language, or printk's caller, "[  T123]".
bool skip_bracketed_time(LogCursor& in) {
  constexpr size_t kLongest = 64;
  if (*in.at != '[') return false;
  const size_t size = std::strcspn(in.at, "]");
  if (in.at[size] != ']' || size > kLongest || std::strcspn(in.at, LogCursor::kDigits) > size) return false;
  in.advance(size + 1);
  in.skip(":");
  return true;
}

// "<4>" from dmesg -r, or "kern  :warn  : " from dmesg -x.
bool skip_priority(LogCursor& in) {
  constexpr const char* kLetters = "abcdefghijklmnopqrstuvwxyz";
  LogCursor rest = in;
  if (rest.skip("<")) {
    if (!rest.take_number(4) || !rest.skip(">")) return false;
  } else {
    if (!rest.skip("kern") && !rest.skip("user") && !rest.skip("daemon")) return false;
    rest.skip_blanks();
    if (!rest.skip(":")) return false;
    rest.skip_blanks();
    rest.skip_any_of(kLetters);
    rest.skip_blanks();
    if (!rest.skip(":")) return false;
  }
  in = rest;
  return true;
}

// "Feb 23 16:24:18", "2025-02-23T16:24:18,123456+00:00" or "1740327858.123456". Before a number, a word is taken for
// the name of a day or a month if it is short.
bool skip_plain_time(LogCursor& in) {
  constexpr size_t kLongestName = 6;
  constexpr size_t kShortestTime = 8;
  LogCursor rest = in;
  if (rest.word_size() <= kLongestName && std::strcspn(rest.at, ":") > rest.word_size()) rest.skip_word();
  const char* end_of_time = nullptr;
  for (rest.skip_blanks(); *rest.at >= '0' && *rest.at <= '9'; rest.skip_blanks()) {
    const size_t size = rest.word_size();
    const bool is_pci_address = size > 4 && rest.at[4] == ':';
    if (std::strspn(rest.at, "0123456789:.,+-/TZ") != size || rest.at[size - 1] == ':' || is_pci_address) break;
    rest.advance(size);
    if (size >= kShortestTime) end_of_time = rest.at;
  }
  if (end_of_time != nullptr) in.at = end_of_time;
  return end_of_time != nullptr;
}

// Syslog's "node7 kernel:". A time zone or a level may stand beside the host's name.
LogAuthor skip_host_and_tag(LogCursor& in) {
  constexpr int kMostWords = 3;
  LogCursor rest = in;
  for (int word = 0; word < kMostWords && *rest.at != '\0'; ++word) {
    LogCursor tag = rest;
    rest.skip_word();
    const bool is_tag = rest.at[-1] == ':';
    const bool has_pid = is_tag && rest.at - tag.at > 1 && rest.at[-2] == ']';
    rest.skip_blanks();
    if (!is_tag) continue;
    // The journal names what user space wrote to /dev/kmsg by its first word, or else as "unknown".
    if (tag.skip("kernel:") || tag.skip("kernel[0]:") || tag.skip("unknown:") || (word > 0 && tag.starts_with("NVRM:")))
      return in = tag, LogAuthor::kKernel;
    if (tag.starts_with("systemd-networkd")) return in = rest, LogAuthor::kNetworkd;
    return word > 0 || has_pid ? LogAuthor::kOtherProgram : LogAuthor::kUnknown;
  }
  return LogAuthor::kUnknown;
}

bool skip_dmesg_header(LogCursor& in) {
  const char* const start = in.at;
  while (skip_priority(in) || skip_bracketed_time(in)) in.skip_blanks();
  return in.at != start;
}

// RFC 5424's "<4>1 TIME HOST PROGRAM PID MSGID [DATA]", where "-" stands for an empty field.
bool skip_rfc5424_header(LogLine& line) {
  LogCursor in = line.message;
  if (!in.skip("<") || !in.take_number(3) || !in.skip(">1 ")) return false;
  const auto skip_fields = [&](int count) {
    for (; count > 0; --count, in.skip_blanks()) in.skip_word();
  };
  skip_fields(2);
  line.author = in.starts_with("kernel ")             ? LogAuthor::kKernel
                : in.starts_with("systemd-networkd ") ? LogAuthor::kNetworkd
                                                      : LogAuthor::kOtherProgram;
  skip_fields(3);
  if (!in.skip("-")) in.skip_past("] ");
  in.skip_any_of(" \xEF\xBB\xBF");
  skip_dmesg_header(in);
  line.message = in;
  return true;
}

// pdsh and clush put "node7: " before each line.
void skip_node_label(LogCursor& in) {
  LogCursor rest = in;
  if (!rest.skip_word() || rest.at[-1] != ':' || in.starts_with("kern") || in.starts_with("NVRM:")) return;
  rest.skip_blanks();
  if (LogCursor header = rest; skip_dmesg_header(header) || skip_plain_time(header)) in = rest;
}

// rsyslog's "message repeated 3 times: [ ...]".
void skip_repeats(LogLine& line) {
  LogCursor in = line.message;
  if (!in.skip("message repeated ")) return;
  const std::optional<uint64_t> repeats = in.take_number(9);
  if (!repeats || *repeats == 0 || !in.skip(" times: [")) return;
  in.skip_blanks();
  skip_dmesg_header(in);
  line.message = in;
  line.repeats = *repeats;
}

}  // namespace

LogLine split_log_line(const char* text) {
  LogLine line{.message = {text}};
  LogCursor& in = line.message;
  // Blanks, and the bytes of any byte-order mark.
  in.skip_any_of(" \t\xEF\xBB\xBF\xFE\xFF");
  if (skip_kmsg_header(line) || skip_rfc5424_header(line)) return line;
  if (*in.at != '[') skip_node_label(in);
  if (skip_dmesg_header(in)) line.author = LogAuthor::kKernel;
  if (in.starts_with("NVRM:")) return line;

  const LogCursor time = in;
  const bool has_time = skip_plain_time(in);
  // Only dmesg writes a comma before the microseconds.
  const bool is_dmesg_time = has_time && std::memchr(time.at, ',', in.at - time.at) != nullptr;
  if (is_dmesg_time) line.author = LogAuthor::kKernel;
  in.skip_blanks();
  const LogAuthor tagged = is_dmesg_time ? LogAuthor::kUnknown : skip_host_and_tag(in);
  // Without a time before it, "mlx5_core 0000:19:00.0:" looks like a host and a program too.
  if (tagged != LogAuthor::kUnknown && (tagged != LogAuthor::kOtherProgram || has_time)) line.author = tagged;
  if (line.author == LogAuthor::kOtherProgram) return line;
  in.skip_blanks();
  skip_dmesg_header(in);
  skip_repeats(line);
  return line;
}

}  // namespace rackgauge::sources
