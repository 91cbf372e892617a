#include <sys/utsname.h>

#include "base/version.h"
#include "cpu/cpu_id.h"
#include "sources/registry.h"

namespace rackgauge::sources {

Source identity(const Settings& settings) {
  const cpu::CpuId id = cpu::CpuId::read(settings.files);
  return [id, uarch = cpu::Model::of(id).uarch](ScrapeContext& in) {
    utsname host{};
    uname(&host);
    in.add({"rackgauge_build_info", kGauge, "The release of rackgauge"}, {{"version", kVersionText}}, 1);
    in.add({"rackgauge_cpu_info", kGauge, "Which CPU this is"},
           {{"family", std::to_string(id.family)},
            {"model", std::to_string(id.model)},
            {"stepping", std::to_string(id.stepping)},
            {"uarch", uarch},
            {"vendor", id.vendor}},
           1);
    in.add({"node_uname_info", kGauge, "The names of the host and its kernel"},
           {{"domainname", host.domainname},
            {"machine", host.machine},
            {"nodename", host.nodename},
            {"release", host.release},
            {"sysname", host.sysname},
            {"version", host.version}},
           1);
    in.add({"node_time_seconds", kGauge, "The Unix time of the sample"}, to_seconds(unix_ns()));
  };
}

}  // namespace rackgauge::sources
