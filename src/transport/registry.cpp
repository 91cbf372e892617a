#include "transport/registry.h"

#include <array>

#include "transport/null/null.h"
#include "transport/shm/shm.h"
#include "transport/tcp/tcp.h"
#include "transport/urma/urma.h"
#include "transport/verbs/verbs.h"

namespace rackgauge {

std::span<const Transport> transports() {
  static const std::array kTable = {shm_transport(), tcp_transport(), verbs_transport(), urma_transport(),
                                    null_transport()};
  return kTable;
}

}  // namespace rackgauge
