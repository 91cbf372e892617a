#include "view/csv/rgp.h"

#include "base/safe_text.h"

namespace rackgauge {
namespace {

template <typename Number>
std::string rgp_cell(const std::optional<Number>& value) {
  return value ? fmt::to_string(*value) : "";
}

}  // namespace

void write_csv(const Rows<RgpEvent>& dispatches, Buffer& out) {
  out.append("name,start_ns,duration_ns,complete,queue,kind,command,pipeline,waves,groups_x,groups_y,groups_z\n");
  const RgpLaunch unknown;
  dispatches.for_each([&](const RgpEvent& row) {
    const RgpLaunch& launch = row.launch ? *row.launch : unknown;
    out.append(fmt::format("{},{},{},{:d},{},{},{},{},{},{}{}\n", csv_text(row.name), rgp_cell(row.start_ns),
                           rgp_cell(row.duration_ns), row.complete, row.queue, name_of(kRgpEventKinds, row.kind),
                           launch.command, launch.pipeline, rgp_cell(launch.waves), fmt::join(launch.groups, ","),
                           launch.groups.empty() ? ",," : ""));
  });
}

void write_csv(const Rows<RgpWave>& waves, Buffer& out) {
  out.append(
      "name,start_ns,duration_ns,complete,dispatch,trace,shader_engine,shader_array,unit,simd,slot,start_cycle,"
      "end_cycle\n");
  waves.for_each([&](const RgpWave& row) {
    out.append(fmt::format("{},{},{},{:d},{},{},{},{},{},{},{},{},{}\n", csv_text(row.name), row.start_ns,
                           row.duration_ns, row.complete, rgp_cell(row.dispatch), row.trace, row.shader_engine,
                           row.shader_array, row.unit, row.simd, row.slot, row.start_cycle, row.end_cycle));
  });
}

}  // namespace rackgauge
