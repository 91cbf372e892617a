#include "transport/card.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace rackgauge {
namespace {

Error malformed(const std::string& key) {
  return Error(fmt::format("the other end gave no usable '{}'", key), "run the same release of rackgauge at both ends");
}

}  // namespace

Card Card::parse(std::string_view text) {
  Card card;
  for (const std::string_view entry : split(text, ';')) {
    const size_t sign = entry.find('=');
    if (sign != std::string_view::npos) card.set(std::string(entry.substr(0, sign)), entry.substr(sign + 1));
  }
  return card;
}

std::string Card::to_string() const {
  std::string text;
  for (const auto& [key, value] : values_) text += fmt::format("{}={};", key, value);
  return text;
}

Card& Card::set(const std::string& key, std::string_view text) {
  std::ranges::replace(values_[key] = text, ';', ',');
  return *this;
}

const std::string& Card::text(const std::string& key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) throw malformed(key);
  return found->second;
}

uint64_t Card::number(const std::string& key) const {
  const std::string_view digits = text(key);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) throw malformed(key);
  return number;
}

}  // namespace rackgauge
