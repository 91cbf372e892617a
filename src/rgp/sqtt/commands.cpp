#include "rgp/sqtt/commands.h"

#include <array>

namespace rackgauge::rgp {
namespace {

constexpr auto kVulkanCommands = std::to_array<std::string_view>({"Draw",
                                                                  "DrawIndexed",
                                                                  "DrawIndirect",
                                                                  "DrawIndexedIndirect",
                                                                  "DrawIndirectCountAMD",
                                                                  "DrawIndexedIndirectCountAMD",
                                                                  "Dispatch",
                                                                  "DispatchIndirect",
                                                                  "CopyBuffer",
                                                                  "CopyImage",
                                                                  "BlitImage",
                                                                  "CopyBufferToImage",
                                                                  "CopyImageToBuffer",
                                                                  "UpdateBuffer",
                                                                  "FillBuffer",
                                                                  "ClearColorImage",
                                                                  "ClearDepthStencilImage",
                                                                  "ClearAttachments",
                                                                  "ResolveImage",
                                                                  "WaitEvents",
                                                                  "PipelineBarrier",
                                                                  "ResetQueryPool",
                                                                  "CopyQueryPoolResults",
                                                                  "RenderPassColorClear",
                                                                  "RenderPassDepthStencilClear",
                                                                  "RenderPassResolve",
                                                                  "Internal",
                                                                  "DrawIndirectCount",
                                                                  "DrawIndexedIndirectCount",
                                                                  "",
                                                                  "TraceRays",
                                                                  "TraceRaysIndirect",
                                                                  "BuildAccelerationStructures",
                                                                  "BuildAccelerationStructuresIndirect",
                                                                  "CopyAccelerationStructure",
                                                                  "CopyAccelerationStructureToMemory",
                                                                  "CopyMemoryToAccelerationStructure",
                                                                  "",
                                                                  "",
                                                                  "",
                                                                  "",
                                                                  "DrawMeshTasks",
                                                                  "DrawMeshTasksIndirectCount",
                                                                  "DrawMeshTasksIndirect"});

// CLR's RgpSqttMarkerEventType. Its first is NDRangeKernel, which is any kernel of the user's.
constexpr auto kClrCommands =
    std::to_array<std::string_view>({"Dispatch", "Scheduler", "CopyBuffer", "CopyImageToBuffer", "CopyBufferToImage",
                                     "FillBuffer", "CopyImage", "FillImage", "PipelineBarrier"});
constexpr uint32_t kInternalCommand = 26;  // In both lists.
// Stands for a dispatch in every list. A marker has no room for this number.
constexpr uint32_t kPlainDispatch = 1 << 24;

}  // namespace

CommandList command_list(std::string_view api) {
  if (api == "Vulkan") return CommandList::kVulkan;
  return api == "HIP" || api == "OpenCL" ? CommandList::kClr : CommandList::kUnknown;
}

Command read_command(CommandList list, uint32_t number, bool has_groups) {
  // tinygrad leaves the number at 0, whatever API the file around its streams declares.
  if (has_groups && number == 0) return {kPlainDispatch, Command::kDispatch};
  const std::string_view name = command_name(list, number);
  // Mesh shaders are the only draws that have groups.
  if (name.starts_with("Draw") && (!has_groups || name.starts_with("DrawMesh"))) return {number, Command::kDraw};
  if (name.starts_with("Draw")) return {kPlainDispatch, Command::kDispatch};
  const bool dispatches =
      has_groups || list == CommandList::kClr || name.starts_with("Dispatch") || name.starts_with("TraceRays");
  return {number, dispatches ? Command::kDispatch : Command::kEither};
}

std::string_view command_name(CommandList list, uint32_t number) {
  if (number == kPlainDispatch) return "Dispatch";
  if (list == CommandList::kUnknown) return "";
  if (list == CommandList::kVulkan || number == kInternalCommand) {
    return number < kVulkanCommands.size() ? kVulkanCommands[number] : "";
  }
  return number < kClrCommands.size() ? kClrCommands[number] : "";
}

bool is_runtime_transfer(CommandList list, uint32_t number) {
  if (list != CommandList::kClr) return false;
  const std::string_view name = command_name(list, number);
  return name.starts_with("Copy") || name.starts_with("Fill");
}

}  // namespace rackgauge::rgp
