// What the number in a command's marker means. Each API has a list of its own.
#pragma once

#include <cstdint>
#include <string_view>

namespace rackgauge::rgp {

enum class CommandList : uint8_t {
  kUnknown,
  kVulkan,  // Mesa uses it for OpenGL too.
  kClr,     // Of ROCm's runtime for HIP and OpenCL.
};

// `api` is as in Contents::api.
CommandList command_list(std::string_view api);

struct Command {
  enum Work {
    kDraw,
    kDispatch,
    kEither,  // Copies and clears are drawn or dispatched as the driver sees fit.
  };
  uint32_t number;
  Work work;
};

Command read_command(CommandList list, uint32_t number, bool has_groups);

// "vkCmdDispatch" is "Dispatch". Empty if unknown.
std::string_view command_name(CommandList list, uint32_t number);

// Whether it is a copy or fill of HIP or OpenCL, which a kernel of the runtime's own does.
bool is_runtime_transfer(CommandList list, uint32_t number);

}  // namespace rackgauge::rgp
