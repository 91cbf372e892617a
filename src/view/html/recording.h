#pragma once

#include "result/saved_file.h"
#include "view/html/page.h"

namespace rackgauge::html {

// A verdict and charts for each host in the file. Returns a warning if lines had to be left out.
[[nodiscard]] std::string add_recording(Page& page, const std::string& name, const SavedFile& file);

}  // namespace rackgauge::html
