#include "base/json/writer.h"

#include <cmath>

#include "base/safe_text.h"

namespace rackgauge {
namespace {

bool needs_no_escape(unsigned char letter) { return letter >= ' ' && letter < 0x7f && letter != '"' && letter != '\\'; }

}  // namespace

void Buffer::flush() {
  sink_({bytes_->data(), used_});
  used_ = 0;
}

void Buffer::overflow(std::string_view piece) {
  flush();
  sink_(piece);
}

void JsonWriter::break_line() {
  constexpr std::string_view kIndent = "\n                                        ";
  out_.append(kIndent.substr(0, 1 + 2 * open_.size()));
}

void JsonWriter::add_plain(std::string_view key, std::string_view value) {
  if (!std::exchange(after_key_, false) && !open_.empty()) {
    Level& level = open_.back();
    if (!std::exchange(level.empty, false)) out_.append(level.layout == kLines ? "," : ", ");
    if (level.layout == kLines) break_line();
  }
  if (!key.empty()) {
    out_.append("\"");
    out_.append(key);
    out_.append("\": ");
  }
  out_.append(value);
}

void JsonWriter::open(std::string_view key, std::string_view opener, std::string_view closer, Layout layout) {
  add_plain(key, opener);
  open_.push_back({closer, layout, true});
}

void JsonWriter::close() {
  const Level level = open_.back();
  open_.pop_back();
  if (level.layout == kLines && !level.empty) break_line();
  out_.append(level.closer);
  if (open_.empty()) out_.append("\n");
}

void JsonWriter::append_escaped(std::string_view text) {
  // Most text is plain ASCII, at most with quotes, as the agent's series are. That goes out in whole runs.
  while (true) {
    const auto* const special = std::ranges::find_if_not(text, [](char letter) { return needs_no_escape(letter); });
    out_.append({text.begin(), special});
    text = {special, text.end()};
    if (text.empty()) return;
    if (text.front() != '"') break;
    out_.append("\\\"");
    text.remove_prefix(1);
  }
  for (const char& letter : valid_utf8(text)) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') out_.append("\\");
    if (byte >= ' ' && byte != 0x7f) {
      out_.append({&letter, 1});
    } else {
      out_.append(fmt::format("\\u{:04x}", byte));
    }
  }
}

void JsonWriter::add(std::string_view key, std::string_view text) {
  add_plain(key, "\"");
  append_escaped(text);
  out_.append("\"");
}

void JsonWriter::add(std::string_view key, double number) {
  std::array<char, 32> digits{};
  const char* const end = fmt::format_to(digits.data(), "{}", number);
  add_plain(key, std::isfinite(number) ? std::string_view(digits.data(), end - digits.data()) : "null");
}

void JsonWriter::key(std::string_view name) {
  add({}, name);
  out_.append(": ");
  after_key_ = true;
}

void JsonWriter::add_named(std::string_view name, double number) {
  key(name);
  add({}, number);
}

}  // namespace rackgauge
