#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace rackgauge::sources {

// A place in a line that ends with a zero byte. It leaves the loops to libc, so that a log of millions of lines is
// quick to read in any build. Whatever fails to match leaves it where it was.
struct LogCursor {
  static constexpr const char* kDigits = "0123456789";

  bool starts_with(const char* text) const { return *at == *text && std::strncmp(at, text, std::strlen(text)) == 0; }
  bool contains(const char* text) const { return std::strstr(at, text) != nullptr; }
  size_t word_size() const { return std::strcspn(at, " \t"); }

  bool skip(const char* text) { return starts_with(text) && advance(std::strlen(text)); }
  bool skip_any_of(const char* letters) { return advance(std::strspn(at, letters)); }
  bool skip_blanks() { return skip_any_of(" \t"); }
  bool skip_word() { return advance(word_size()); }
  // To just after the first `text`.
  bool skip_past(const char* text) {
    const char* const found = std::strstr(at, text);
    return found != nullptr && advance(found - at + std::strlen(text));
  }

  // Of at most `most_digits`, which must be below 20.
  std::optional<uint64_t> take_number(size_t most_digits) {
    const size_t digits = std::strspn(at, kDigits);
    if (digits == 0 || digits > most_digits) return std::nullopt;
    uint64_t number = 0;
    for (const char* const end = at + digits; at != end; ++at) number = number * 10 + (*at - '0');
    return number;
  }

  bool advance(size_t size) {
    at += size;
    return size > 0;
  }

  const char* at;
};

}  // namespace rackgauge::sources
