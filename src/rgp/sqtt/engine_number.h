// Which shader engine a bare stream is from.
#pragma once

#include <optional>

#include "rgp/bytes.h"

namespace rackgauge::rgp {

// As in "se3.bin" or ROCm's "1_shader_engine_3_1.att".
std::optional<unsigned> shader_engine_in_name(std::string_view path);

// Only gfx9's header, which software adds, has one; other streams give 0. `path` may be empty.
unsigned shader_engine_in_header(Bytes stream, std::string_view path);

}  // namespace rackgauge::rgp
