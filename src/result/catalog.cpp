#include "result/catalog.h"

#include "base/json/type.h"
#include "result/agent.h"
#include "result/bench/result.h"
#include "result/compare.h"
#include "result/cpu.h"
#include "result/doctor.h"
#include "result/link/result.h"
#include "result/mesh/journal.h"
#include "result/node/result.h"
#include "result/profile.h"
#include "result/rgp_isa.h"
#include "result/timeline.h"

namespace rackgauge {
namespace {

template <typename... Results>
constexpr std::array<ResultType, sizeof...(Results)> kTypesOf = {
    ResultType{Results::kName, json_type<Results>, []() -> void* { return new Results(); },
               [](void* result) { delete static_cast<Results*>(result); }}...};

}  // namespace

std::span<const ResultType> result_types() {
  return kTypesOf<BenchResult, LinkResult, MeshResult, mesh::JournalLine, compare::CompareResult, NodeResult,
                  DoctorResult, CpuResult, EventsResult, MetricsResult, StatResult, ProfileResult, AgentSample,
                  TraceListResult, TracePytorchResult, TraceRgpResult, RgpInfoResult, RgpCheckResult, RgpRepairResult,
                  RgpExportResult, RgpPackResult, RgpDispatchesResult, RgpWavesResult, RgpIsaResult, TimelineResult>;
}

const JsonType& result_type(std::string_view name) {
  for (const ResultType& result : result_types()) {
    if (result.name == name) return result.type();
  }
  throw std::logic_error(fmt::format("result_types() lacks {}", name));
}

}  // namespace rackgauge
