// What the targets share.
#pragma once

#include <string_view>
#include <vector>

#include "base/error.h"
#include "sources/sample.h"
#include "support/require.h"

namespace rackgauge::fuzz {

// Bad input may be refused, but only by an Error.
template <typename Action>
bool accepts(Action action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    require(*error.what() != '\0', "an error has a cause");
    return false;
  }
}

void require_json(std::string_view text);
void require_prometheus_text(const sources::Sample& sample);

// An input of several parts has a form feed between them.
std::vector<std::string_view> parts_of(std::string_view input);

}  // namespace rackgauge::fuzz
