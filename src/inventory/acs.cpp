#include "inventory/acs.h"

#include <fstream>

namespace rackgauge::inventory {
namespace {

constexpr size_t kFirstExtendedCapability = 0x100;
constexpr uint16_t kAcsCapability = 0x000d;
constexpr size_t kAcsControlOffset = 6;
constexpr uint16_t kRequestRedirect = 1 << 2;
constexpr uint16_t kCompletionRedirect = 1 << 3;

// Entry::read() is for text, and would trim bytes that look like white space.
std::string read_config_space(const Entry& function) {
  std::ifstream file(function.folder + "config", std::ios::binary);
  std::string config(kConfigSpaceBytes, '\0');
  file.read(config.data(), static_cast<std::streamsize>(config.size()));
  config.resize(file.gcount());
  return config;
}

}  // namespace

std::optional<bool> acs_redirects(std::string_view config) {
  if (config.size() < kFirstExtendedCapability) return std::nullopt;
  const auto word_at = [&](size_t offset) {
    return static_cast<uint8_t>(config[offset]) | static_cast<uint8_t>(config[offset + 1]) << 8;
  };
  // A capability starts with its 16-bit id, a 4-bit version and the 12-bit offset of the next. The count ends a loop.
  size_t start = kFirstExtendedCapability;
  for (size_t count = 0; count < kConfigSpaceBytes / 4; ++count) {
    if (start < kFirstExtendedCapability || start + kAcsControlOffset + 2 > config.size()) break;
    if (word_at(start) == kAcsCapability)
      return (word_at(start + kAcsControlOffset) & (kRequestRedirect | kCompletionRedirect)) != 0;
    start = word_at(start + 2) >> 4 & ~3U;
  }
  return false;
}

AcsState read_acs(const PciRoute& route) {
  AcsState state;
  for (const Entry& port : route.switch_ports) {
    const std::optional<bool> redirects = acs_redirects(read_config_space(port));
    state.is_complete &= redirects.has_value();
    if (redirects == true) state.redirecting_ports.push_back(port.name);
  }
  return state;
}

}  // namespace rackgauge::inventory
