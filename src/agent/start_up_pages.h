#pragma once

namespace rackgauge::agent {

// Unmaps the code and constants that the program and its libraries have touched so far, and gives back the heap that is
// free. Most of them served only to start: linking, flags and the config file. Those still needed come back from the
// page cache.
void release_start_up_pages();

}  // namespace rackgauge::agent
