// A profile's stacks as a flame graph, which data/page/flame.js draws.
#pragma once

#include "result/profile.h"
#include "view/html/markup.h"

namespace rackgauge::html {

// Of the stacks on the CPU, or of those off it. Nothing if there are none.
Html flame_graph(const ProfileResult& profile, bool off_cpu);

// A template's name can run to pages, and the saved file has it whole.
std::string brief_name(std::string_view name);

}  // namespace rackgauge::html
