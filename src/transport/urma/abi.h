#pragma once

#include <optional>

#include "transport/urma/api.h"

namespace rackgauge::urma {

// The layout of the UMDK headers that this program was built with, if there were any. Throws if one of
// their bit fields is not where api.h has it; the build has already compared everything else.
std::optional<Abi> abi_of_installed_headers();

}  // namespace rackgauge::urma
