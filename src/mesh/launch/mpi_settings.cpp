#include "mesh/launch/mpi_settings.h"

#include <fmt/format.h>

#include "base/environment.h"
#include "base/error.h"
#include "base/safe_text.h"
#include "mesh/launch/network.h"

namespace rackgauge::mesh {
namespace {

void export_variables(const Variables& variables) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is only one thread yet.
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
}

}  // namespace

Variables open_mpi_over_tcp() {
  Variables variables = {
      {"OMPI_MCA_pml", "ob1"}, {"OMPI_MCA_btl", "self,tcp"}, {"OMPI_MCA_osc", "^ucx"}, {"OMPI_MCA_coll", "^hcoll,ucc"}};
  std::erase_if(variables, [](const auto& entry) { return !environment(entry.first.c_str()).empty(); });
  return variables;
}

void set_mpi_variables(const std::string& control_network) {
  // Left alone, UCX takes SIGHUP for its debugging, and logs to the standard output that may carry our JSON.
  export_variables({{"UCX_DEBUG_SIGNO", "0"}, {"MPIR_CVAR_SUPPRESS_ABORT_MESSAGE", "1"}});
  if (environment("UCX_LOG_FILE").empty()) export_variables({{"UCX_LOG_FILE", "stderr"}});

  const std::string network(environment(kLaunchedVariable).empty() ? control_network : environment(kLaunchedVariable));
  if (network.empty()) return;
  export_variables(open_mpi_over_tcp());
  // MPICH has UCX or libfabric below it. A site points their variables at the fabric for its jobs, so these settings
  // override the site's.
  export_variables({{"UCX_TLS", "tcp,sm,self"}, {"UCX_NET_DEVICES", "all"}, {"FI_PROVIDER", "tcp"}});
  if (network == kAnyNetwork) return;

  const std::optional<LocalAddress> own = local_address_on(network);
  if (!own) {
    throw usage_error(fmt::format("no interface with an IPv4 address is on MPI's network, {}", terminal_text(network)),
                      "give --control-device the management network's interface or subnet; 'ip address' lists them");
  }
  // A second address may have a label, such as eth0:1, which only Open MPI takes for an interface.
  const std::string device = own->interface.substr(0, own->interface.find(':'));
  export_variables({{"UCX_NET_DEVICES", device}, {"FI_TCP_IFACE", device}});
  // UCX 1.20 cannot connect over loopback, so ranks there keep shared memory.
  if (!own->is_loopback()) export_variables({{"UCX_TLS", "tcp,self"}});
  if (environment("OMPI_MCA_btl_tcp_if_include").empty() && environment("OMPI_MCA_btl_tcp_if_exclude").empty())
    export_variables({{"OMPI_MCA_btl_tcp_if_include", own->interface}});
}

}  // namespace rackgauge::mesh
