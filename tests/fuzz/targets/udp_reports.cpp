// What the answering end of udp reports over its TCP connection.
#include <sys/socket.h>

#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "transport/datagram.h"
#include "transport/udp/reports.h"

namespace rackgauge::fuzz {

void udp_reports(std::string_view input) {
  constexpr uint32_t kPosted = 1000;
  constexpr size_t kPiece = 61;
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "there is a socket pair");
  const Fd out(ends[0]);
  const Fd in(ends[1]);
  udp::ReportReader reader(in);
  DatagramNumbers numbers(32);
  numbers.add_posted(kPosted);
  for (; !input.empty(); input.remove_prefix(std::min(kPiece, input.size()))) {
    send(out.get(), input.data(), std::min(kPiece, input.size()), 0);
    const std::span<const udp::Report> reports = reader.read().value_or(std::span<const udp::Report>());
    for (const udp::Report& report : reports) {
      const std::optional<Completion> ops = numbers.operations(report.value, report.count);
      require(!ops || ops->first + ops->count <= kPosted, "only posted operations are answered");
    }
  }
}

}  // namespace rackgauge::fuzz
