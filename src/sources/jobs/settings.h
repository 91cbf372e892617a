#pragma once

#include <string>

namespace rackgauge::sources {

// Where to learn whose job a device or a process belongs to.
struct JobSettings {};

}  // namespace rackgauge::sources
