#pragma once

#include "result/saved_file.h"
#include "view/text/terminal.h"

namespace rackgauge {

// Prints any saved result through the view that its command used. Throws if the file is no result of ours.
void print_saved(const SavedFile& file, const Terminal& terminal);

}  // namespace rackgauge
