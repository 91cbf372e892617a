#include "bench/path/probe_server.h"

#include "bench/path/end_port.h"
#include "bench/path/segments.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

void answer_probe(control::Channel& channel, const SystemFiles& files, control::Message message, Nanos timeout) {
  if (const auto* query = std::get_if<control::GetPort>(&message)) {
    const Transport* const transport = find_transport(query->transport);
    if (transport == nullptr) throw Error("the server has no such transport");
    const EndPort port = find_end_port(*transport, files, channel.socket(), query->device, query->number);
    return channel.send(control::PortReply{port.device, port.bits_per_s});
  }
  const auto probe = control::Channel::as<control::Probe>(std::move(message));
  send_as_segment(channel.socket(), {.number = probe.number, .mss_bytes = segment_limits(channel.socket()).mss_bytes},
                  probe.reply_bytes, Deadline::after(timeout));
}

}  // namespace

std::optional<control::Configure> answer_probes(control::Channel& channel, const SystemFiles& files) {
  control::Message message = channel.next();
  if (auto* request = std::get_if<control::Configure>(&message)) return std::move(*request);
  open_receive_window(channel.socket());
  answer_probe(channel, files, std::move(message), channel.timeout());
  try {
    while (true) answer_probe(channel, files, channel.next(), channel.timeout());
  } catch (const Error& error) {
    // The client leaves with a reset, since a goodbye would wait behind a packet that cannot pass.
    if (error.kind() == ErrorKind::kInterrupted) throw;
    channel.report(error);
  }
  return std::nullopt;
}

}  // namespace rackgauge
