#include "cpu/events/table.h"

#include <fmt/core.h>

#include "base/text.h"

namespace rackgauge::cpu {

Error Problem::to_error() const {
  return Error(printable(fmt::format("{}: {:.200}{}{}", file, entry, entry.empty() ? "" : ": ", message)),
               "correct it, or do without it: the rest of the table can be used");
}

}  // namespace rackgauge::cpu
