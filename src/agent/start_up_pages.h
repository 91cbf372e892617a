#pragma once

#include <cstddef>

namespace rackgauge::agent {

// Most of the code and constants that the agent has touched by its first sample served only to start it: linking, flags
// and the config file. Make this before any source loads a vendor's library, which may write into its own code.
class StartUpPages {
 public:
  StartUpPages();

  // Unmaps those of the program, and of the libraries that it had when this was made, and gives back the heap that is
  // free. Pages that are still needed come back from the page cache.
  void release() const;

 private:
  size_t objects_ = 0;
};

}  // namespace rackgauge::agent
