#include "bench/server/session.h"
#include "support/errors.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

TEST(MemoryBudget, IsSharedByClientsAndGivenBack) {
  MemoryBudget budget(100 << 20);
  const Workload large{.transport = transports().data(), .max_size = 64 << 20};
  {
    const MemoryBudget::Share first(budget, large);
    EXPECT_THAT(error_of([&] { const MemoryBudget::Share second(budget, large); }), HasSubstr("limit is 100 MiB"));
  }
  EXPECT_NO_THROW(const MemoryBudget::Share later(budget, large));
}

}  // namespace
}  // namespace rackgauge
