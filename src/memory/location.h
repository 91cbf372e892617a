#pragma once

#include <array>

#include "base/names.h"

namespace rackgauge::memory {

enum class Kind { kHost, kCuda, kRocm };

inline constexpr auto kKinds =
    std::to_array<Named<Kind>>({{"host", Kind::kHost}, {"cuda", Kind::kCuda}, {"rocm", Kind::kRocm}});

// Where buffers are, as --memory names it: "host", "cuda:0", "rocm:1" or "cuda:0000:19:00.0".
struct Location {
  // Throws a usage error.
  static Location parse(std::string_view text);
  // One spelling for each location, which parse() takes back.
  std::string to_string() const;

  bool is_gpu() const { return kind != Kind::kHost; }

  Kind kind = Kind::kHost;
  unsigned ordinal = 0;  // The driver's number for the GPU, unless `pci` names it.
  std::string pci;
};

// "[domain:]bus:device[.function]" as sysfs spells it: "0000:3b:00.0". None if the text is no PCI address.
std::optional<std::string> normal_pci_address(std::string_view text);

}  // namespace rackgauge::memory
