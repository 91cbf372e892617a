// Writes piece by piece, since a result can have more rows than memory should.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <memory>
#include <vector>

#include "base/output_file.h"

namespace rackgauge {

class Buffer {
 public:
  explicit Buffer(Sink sink) : sink_(std::move(sink)) {}

  void append(std::string_view piece) {
    if (piece.size() > kCapacity - used_) [[unlikely]]
      return overflow(piece);
    std::ranges::copy(piece, bytes_->data() + used_);
    used_ += piece.size();
  }
  void flush();

 private:
  static constexpr size_t kCapacity = 65'536;

  void overflow(std::string_view piece);

  Sink sink_;
  // Not zeroed, which would cost a short message more than writing it.
  std::unique_ptr<std::array<char, kCapacity>> bytes_ = std::make_unique_for_overwrite<std::array<char, kCapacity>>();
  size_t used_ = 0;
};

class JsonWriter {
 public:
  enum Layout { kLines, kOneLine };

  explicit JsonWriter(Buffer& out) : out_(out) {}

  // Inside an array, the key is empty.
  void open_object(std::string_view key = {}, Layout layout = kLines) { open(key, "{", "}", layout); }
  void open_array(std::string_view key, Layout layout = kLines) { open(key, "[", "]", layout); }
  void open_row() { open_object({}, kOneLine); }
  void close();

  void add(std::string_view key, std::string_view text);
  void add(std::string_view key, std::nullopt_t) { add_plain(key, "null"); }
  void add(std::string_view key, double number);  // Null if it is not finite.

  template <std::integral Number>
  void add(std::string_view key, Number number) {
    if constexpr (std::same_as<Number, bool>) {
      add_plain(key, number ? "true" : "false");
    } else {
      const fmt::format_int digits(number);
      add_plain(key, {digits.data(), digits.size()});
    }
  }

  template <typename Value>
  void add(std::string_view key, const std::optional<Value>& value) {
    value ? add(key, *value) : add(key, std::nullopt);
  }

  // `value` is JSON already.
  void add_plain(std::string_view key, std::string_view value);
  // A key that may need escaping. The next value, which is added without a key, is its.
  void key(std::string_view name);

  // For a key that needs escaping.
  void add_named(std::string_view name, double number);

  // Null if it is empty, or zero.
  void add_known(std::string_view key, std::string_view text) {
    text.empty() ? add(key, std::nullopt) : add(key, text);
  }
  void add_known(std::string_view key, uint64_t number) { number == 0 ? add(key, std::nullopt) : add(key, number); }

 private:
  struct Level {
    std::string_view closer;
    Layout layout;
    bool empty;
  };

  void open(std::string_view key, std::string_view opener, std::string_view closer, Layout layout);
  void append_escaped(std::string_view text);
  void break_line();

  Buffer& out_;
  std::vector<Level> open_;
  bool after_key_ = false;
};

}  // namespace rackgauge
