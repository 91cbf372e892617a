// Data Center Bridging: an Ethernet interface's priority flow control (PFC).
#pragma once

#include <optional>
#include <string>

namespace rackgauge::inventory {

// A bit for each priority that has PFC. None if the interface's driver has no DCB. It needs no privilege.
std::optional<unsigned> pfc_priorities(const std::string& interface);

// The same, from the kernel's reply to DCB_CMD_IEEE_GET.
std::optional<unsigned> pfc_priorities_in(std::string_view reply);

}  // namespace rackgauge::inventory
