#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace rackgauge {

// Named values that one end gives the other while connecting, as text: "qpn=17;psn=4". The getters throw
// if the other end left a value out or garbled it.
class Card {
 public:
  static Card parse(std::string_view text);
  std::string to_string() const;

  Card& set(const std::string& key, std::string_view text);
  Card& set(const std::string& key, uint64_t number) { return set(key, std::to_string(number)); }

  const std::string& text(const std::string& key) const;
  uint64_t number(const std::string& key) const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace rackgauge
