#include "view/html/assets.h"

#include <array>

namespace rackgauge::html {
namespace {

struct File {
  std::string_view path;
  const char* text;
};

// Chart.js is longer than the 64 KiB that the standard asks a compiler to take.
#pragma GCC diagnostic ignored "-Woverlength-strings"
constexpr auto kFiles = std::to_array<File>({
#include "page_data.inc"
});

}  // namespace

std::string_view asset(std::string_view name) {
  for (const File& file : kFiles) {
    if (file.path == name) return file.text;
  }
  return {};
}

}  // namespace rackgauge::html
