// Functions that urma_perftest is linked against, and calls only under flags that the stand-in does not serve: queues
// without a jetty, asynchronous connections, and transport paths that the user manages. Each says so, and fails.
#include <cerrno>
#include <cstdio>

namespace rackgauge::urma {
namespace {

int lacks(const char* function) {
  std::fprintf(stderr, "stand-in liburma: %s is not supported\n", function);
  return errno = EOPNOTSUPP;
}

}  // namespace

// None reads its arguments, so none declares them.
#define FAILS_WITH_STATUS(name) \
  extern "C" int urma_##name() { return lacks(__func__); }
#define FAILS_WITH_COUNT(name) \
  extern "C" int urma_##name() { return -lacks(__func__); }
// NOLINTBEGIN(bugprone-macro-parentheses): the asterisk belongs to a type.
#define FAILS_WITH_NULL(name) \
  extern "C" void* urma_##name() { return lacks(__func__), nullptr; }
// NOLINTEND(bugprone-macro-parentheses)

FAILS_WITH_NULL(create_jfs)
FAILS_WITH_STATUS(delete_jfs)
FAILS_WITH_NULL(import_jfr)
FAILS_WITH_NULL(import_jfr_ex)
FAILS_WITH_STATUS(unimport_jfr)
FAILS_WITH_STATUS(advise_jfr)
FAILS_WITH_STATUS(unadvise_jfr)
FAILS_WITH_STATUS(post_jfs_wr)
FAILS_WITH_STATUS(post_jfr_wr)
FAILS_WITH_STATUS(read)
FAILS_WITH_STATUS(write)
FAILS_WITH_STATUS(send)
FAILS_WITH_STATUS(recv)

FAILS_WITH_NULL(create_notifier)
FAILS_WITH_STATUS(delete_notifier)
FAILS_WITH_COUNT(wait_notify)
FAILS_WITH_STATUS(ack_notify)
FAILS_WITH_NULL(import_jetty_async)
FAILS_WITH_STATUS(unimport_jetty_async)
FAILS_WITH_STATUS(bind_jetty_async)
FAILS_WITH_STATUS(unbind_jetty_async)

FAILS_WITH_NULL(get_net_addr_list)
FAILS_WITH_STATUS(free_net_addr_list)
FAILS_WITH_COUNT(get_tpn)
FAILS_WITH_COUNT(modify_tp)

#undef FAILS_WITH_STATUS
#undef FAILS_WITH_COUNT
#undef FAILS_WITH_NULL

}  // namespace rackgauge::urma
