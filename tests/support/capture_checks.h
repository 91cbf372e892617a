#pragma once

#include <string_view>

namespace rackgauge::rgp {

// Throws unless every view can be made of the file, and repair either refuses it or gives one that needs no more.
void require_survival(std::string_view file);

}  // namespace rackgauge::rgp
