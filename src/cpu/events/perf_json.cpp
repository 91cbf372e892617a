#include "cpu/events/perf_json.h"

#include <algorithm>

#include "base/input_file.h"
#include "base/json/codec.h"

namespace rackgauge::cpu {
namespace {

constexpr uintmax_t kMaxTableFileBytes = 64 << 20;

// Parses one entry at a time, so that no file is held as a tree, and the entries before a fault are kept.
class EntryReader {
 public:
  EntryReader(std::string_view text, const std::function<void(JsonEntry&)>& on_entry)
      : text_(text), rest_(text), on_entry_(on_entry) {}

  void read() {
    if (!take('[')) {
      read_entry();
    } else if (!take(']')) {
      read_entry();
      while (take(',')) read_entry();
      if (!take(']')) refuse(0, rest_.empty() ? "the JSON is cut short" : "a comma is missing");
    }
    skip_blanks();
    if (!rest_.empty()) refuse(0, "more follows the JSON");
    if (!stray_entry_.empty()) throw Error(stray_entry_);
  }

 private:
  void skip_blanks() { rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n"))); }

  bool take(char mark) {
    skip_blanks();
    const bool is_there = rest_.starts_with(mark);
    rest_.remove_prefix(is_there ? 1 : 0);
    return is_there;
  }

  void read_entry() {
    using Type = JsonValue::Type;
    JsonValue value;
    std::optional<JsonError> fault;
    try {
      const size_t length = read_json_prefix(rest_, json_type<JsonValue>(), &value);
      // The parser reads one byte beyond a bare number.
      rest_.remove_prefix(value.type == Type::kNumber ? rest_.find_last_of("0123456789", length - 1) + 1 : length);
    } catch (const JsonError& error) {
      fault = error;
    }
    JsonEntry entry;
    for (const JsonValue& member : value.items) {
      if (member.is_null()) continue;
      std::string& text = entry[to_lower(member.key)] = trim(member.text);
      if (member.type == Type::kBoolean) text = text == "true" ? "1" : "0";
      if (member.type >= Type::kArray) text = member.type == Type::kArray ? "[...]" : "{...}";
    }
    if (fault) refuse(fault->offset, fault->what(), entry[entry.contains("metricname") ? "metricname" : "eventname"]);
    ++entries_;
    if (value.type == Type::kObject) return on_entry_(entry);
    stray_entry_ = fmt::format("entry {} is not an object", entries_);
  }

  // The fault is `offset` bytes into what is left.
  [[noreturn]] void refuse(size_t offset, std::string_view why, std::string_view name = {}) const {
    const std::string_view read = text_.substr(0, text_.size() - rest_.size() + offset);
    throw Error(fmt::format("from entry {}{} on, it is not JSON: at line {}, column {}, {}", entries_ + 1,
                            name.empty() ? "" : fmt::format(" ({:.200})", name), 1 + std::ranges::count(read, '\n'),
                            read.size() - (read.rfind('\n') + 1), why));
  }

  std::string_view text_;
  std::string_view rest_;
  const std::function<void(JsonEntry&)>& on_entry_;
  size_t entries_ = 0;
  std::string stray_entry_;
};

}  // namespace

std::string read_table_file(const std::filesystem::path& file) try {
  // A stray pipe in the tree must not hold up the rest.
  std::error_code ignored;
  if (std::filesystem::is_other(file, ignored)) throw Error("is not a plain file");
  return read_text_file(file, kMaxTableFileBytes);
} catch (const Error& error) {
  throw Error(fmt::format("it {}", error.what()), error.hint(), error.kind());
}

void read_perf_json(const std::filesystem::path& file, const std::function<void(JsonEntry&)>& on_entry) {
  EntryReader(read_table_file(file), on_entry).read();
}

}  // namespace rackgauge::cpu
