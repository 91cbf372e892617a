#include "memory/location.h"

namespace rackgauge::memory {

Location Location::parse(std::string_view text) {
  const std::string word = to_lower(trim(text));
  if (word == "host") return {};
  for (const auto& [name, kind] : std::span(kKinds).subspan(1)) {
    if (!word.starts_with(fmt::format("{}:", name))) continue;
    const std::string_view gpu = std::string_view(word).substr(name.size() + 1);
    if (const std::optional<uint16_t> ordinal = parse_number<uint16_t>(gpu)) return {kind, *ordinal};
    if (const std::optional<std::string> pci = normal_pci_address(gpu)) return {kind, 0, *pci};
  }
  throw usage_error(fmt::format("'{}' is not a kind of memory", text),
                    "use host, cuda:N or rocm:N, where N is a GPU's number or its PCI address, such as 0000:19:00.0");
}

std::string Location::to_string() const {
  if (!is_gpu()) return "host";
  return fmt::format("{}:{}", name_of(kKinds, kind), pci.empty() ? std::to_string(ordinal) : pci);
}

std::optional<std::string> normal_pci_address(std::string_view text) {
  constexpr uint8_t kLastDevice = 0x1f;
  constexpr uint8_t kLastFunction = 7;
  const size_t dot = text.find('.');
  const std::vector<std::string_view> parts = split(text.substr(0, dot), ':');
  if (parts.size() != 2 && parts.size() != 3) return std::nullopt;
  const auto domain = parse_number<uint32_t>(parts.size() == 3 ? parts.front() : "0", 16);
  const auto bus = parse_number<uint8_t>(parts[parts.size() - 2], 16);
  const auto device = parse_number<uint8_t>(parts.back(), 16);
  const auto function = parse_number<uint8_t>(dot == std::string_view::npos ? "0" : text.substr(dot + 1));
  if (!domain || !bus || !device || !function || *device > kLastDevice || *function > kLastFunction)
    return std::nullopt;
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", *domain, *bus, *device, *function);
}

}  // namespace rackgauge::memory
