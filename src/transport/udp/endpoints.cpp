#include "transport/udp/endpoints.h"

#include <poll.h>

#include <cstring>

#include "transport/content.h"
#include "transport/ip/settings.h"

namespace rackgauge::udp {
namespace {

// A filter or a queue of either host drops a segmented send as one packet, which multiplies a loss by up to 64. So
// datagrams go singly until this many in a row have been answered, and again after any gap.
constexpr uint64_t kAnswersBeforeSegmenting = 16'384;
constexpr uint64_t kOutgoingBytes = 256 * kKiB;
// A receive takes 16 coalesced runs at most, and the kernel puts no more than 128 datagrams in one.
constexpr size_t kMostDatagramsAtOnce = 2048;

Error broken_stream() {
  return Error("the TCP connection that accompanies the datagrams was closed",
               "check that the other end is still running, and any firewall or proxy between the two");
}

template <typename Interface>
class UdpEndpoint : public Interface {
 public:
  template <typename... Arguments>
  UdpEndpoint(Channel& on_channel, uint64_t message_size, const Arguments&... arguments)
      : Interface(arguments...), channel(on_channel), size(message_size), echoes(channel.spec.op == Op::kEcho) {}

  bool polls_by_system_call() const override { return true; }

 protected:
  // Calls on_number(number) for each datagram that has arrived, and returns them.
  template <typename OnNumber>
  std::span<iovec> receive(OnNumber on_number) {
    const std::span<iovec> runs = channel.socket.receive(size);
    for (const iovec& run : runs) {
      const std::span bytes(static_cast<const std::byte*>(run.iov_base), run.iov_len);
      for (size_t offset = 0; offset < bytes.size(); offset += size) {
        uint32_t number = 0;
        std::memcpy(&number, &bytes[offset], kNumberBytes);
        if (channel.spec.verify) check(number, bytes.subspan(offset + kNumberBytes, size - kNumberBytes));
        on_number(number);
      }
    }
    return runs;
  }

  uint64_t position_of(uint32_t number) const { return number * size + kNumberBytes; }

  void wait_for(int socket_events, int stream_events, Nanos limit) const {
    std::array<pollfd, 2> descriptors = {{{channel.socket.fd().get(), static_cast<short>(socket_events), 0},
                                          {channel.stream.get(), static_cast<short>(stream_events), 0}}};
    const timespec timeout = to_timespec(limit);
    ppoll(descriptors.data(), stream_events != 0 ? 2 : 1, &timeout, nullptr);
  }

  Progress progress(bool moved) {
    if (channel.socket.fault()) [[unlikely]]
      this->fail(*channel.socket.fault());
    if (this->fault()) return Progress::kFailed;
    return moved ? Progress::kMoved : Progress::kIdle;
  }

  Channel& channel;
  const uint64_t size;
  const bool echoes;

 private:
  [[gnu::noinline]] void check(uint32_t number, std::span<const std::byte> payload) {
    if (const auto corruption = check_content(Content::kPattern, position_of(number), payload, size))
      this->fail(*corruption);
  }
};

class UdpInitiator final : public UdpEndpoint<DatagramInitiator> {
 public:
  UdpInitiator(Channel& on_channel, uint64_t message_size)
      : UdpEndpoint(on_channel, message_size, loss_timeout_of(on_channel.spec.options)),
        outgoing_(channel.outgoing->bytes()) {
    channel.numbers.begin_step();
    answers_.reserve(kMostDatagramsAtOnce);
  }

  uint32_t post(uint64_t first, uint32_t count) override {
    const bool segmented = channel.answered_in_order >= kAnswersBeforeSegmenting;
    count = std::min<uint64_t>({count, outgoing_.size() / size, segmented ? count : kBatch});
    for (uint32_t index = 0; index < count; ++index) {
      const uint32_t number = channel.numbers.of(first + index);
      const std::span<std::byte> datagram = outgoing_.subspan(index * size, size);
      std::memcpy(datagram.data(), &number, kNumberBytes);
      if (channel.spec.verify) fill_content(Content::kPattern, position_of(number), datagram.subspan(kNumberBytes));
    }
    iovec run{outgoing_.data(), count * size};
    const auto sent = static_cast<uint32_t>(channel.socket.send({&run, 1}, size, segmented));
    channel.numbers.add_posted(sent);
    is_blocked_ = sent < count;
    return sent;
  }

  Reaped reap(std::span<Completion> batch) override {
    if (given_ == answers_.size()) take_answers();
    const auto count = static_cast<uint32_t>(std::min(answers_.size() - given_, batch.size()));
    std::copy_n(answers_.data() + std::exchange(given_, given_ + count), count, batch.begin());
    return {count, progress(count > 0)};
  }

  void wait(Nanos limit) override {
    if (given_ == answers_.size())
      wait_for((echoes ? POLLIN : 0) | (is_blocked_ ? POLLOUT : 0), echoes ? 0 : POLLIN, limit);
  }

  // An overdue echo may have been dropped, and reports of that must not pile up.
  void release(uint64_t /*op*/) override {
    if (echoes) channel.reports_in.read();
  }

  // Nothing is in flight, so any report of an arrival is of no use.
  std::optional<uint64_t> receiver_drops() override {
    for (uint64_t before = UINT64_MAX; std::exchange(before, channel.reports_in.drops()) != channel.reports_in.drops();)
      channel.reports_in.read();
    own_drops_ += channel.socket.drops() - static_cast<uint32_t>(own_drops_);
    return channel.reports_in.drops() + own_drops_;
  }

 private:
  void take_answers() {
    answers_.clear();
    given_ = 0;
    if (echoes) {
      receive([this](uint32_t number) { add_answers(number, 1); });
    } else if (const auto reports = channel.reports_in.read()) {
      for (const Report& report : *reports) add_answers(report.value, report.count);
    } else {
      fail(broken_stream());
    }
  }

  void add_answers(uint32_t number, uint32_t count) {
    const std::optional<Completion> ops = channel.numbers.operations(number, count);
    if (!ops) return;
    const bool is_next = std::exchange(next_answer_, ops->first + count) == ops->first;
    channel.answered_in_order = is_next ? channel.answered_in_order + count : 0;
    if (is_next && !answers_.empty()) {
      answers_.back().count += count;
    } else {
      answers_.push_back(*ops);
    }
  }

  const std::span<std::byte> outgoing_;
  std::vector<Completion> answers_;
  size_t given_ = 0;  // Entries of answers_ that have been reaped.
  uint64_t next_answer_ = 0;
  uint64_t own_drops_ = 0;
  bool is_blocked_ = false;
};

class UdpResponder final : public UdpEndpoint<Responder> {
 public:
  using UdpEndpoint::UdpEndpoint;

  Progress serve() override {
    const uint64_t served_before = served_;
    if (owed_echoes_ == 0 && (echoes || channel.reports_out.is_flushed())) take_requests();
    // An echo leaves as it came: whole runs are segmented, and single datagrams stay single.
    if (owed_echoes_ > 0) owed_echoes_ -= channel.socket.send(requests_, size, true);
    if (!channel.reports_out.flush()) return fail(broken_stream());
    if (++polls_ % kPollsPerCount == 0) report_drops();
    return progress(served_ > served_before);
  }

  uint64_t served() const override { return served_; }

  void wait(Nanos limit) override {
    report_drops();
    const bool is_flushed = channel.reports_out.is_flushed();
    const bool takes_requests = owed_echoes_ == 0 && (echoes || is_flushed);
    wait_for((takes_requests ? POLLIN : 0) | (owed_echoes_ > 0 ? POLLOUT : 0), is_flushed ? 0 : POLLOUT, limit);
  }

 private:
  static constexpr uint32_t kPollsPerCount = 256;

  void take_requests() {
    const uint64_t served_before = served_;
    requests_ = receive([this](uint32_t number) {
      ++served_;
      if (!echoes) channel.reports_out.add_arrival(number);
    });
    if (echoes) owed_echoes_ = served_ - served_before;
    may_have_dropped_ |= !requests_.empty();
  }

  // A buffer that overflowed has something to read, so only a read can be followed by a new total.
  void report_drops() {
    if (channel.reports_out.is_flushed() && std::exchange(may_have_dropped_, false))
      channel.reports_out.set_drops(channel.socket.drops());
  }

  std::span<iovec> requests_;
  uint64_t owed_echoes_ = 0;
  uint64_t served_ = 0;
  uint32_t polls_ = 0;
  bool may_have_dropped_ = false;
};

}  // namespace

Channel::Channel(const LinkSpec& link_spec, Role role, Peer& peer)
    : spec(link_spec),
      stream(peer.open_stream(ip::stream_settings(spec.options))),
      socket(stream, spec, peer),
      reports_out(stream, kMostDatagramsAtOnce + 1),
      reports_in(stream) {
  // The reports are the answers to sends, so they belong in the same traffic class.
  ip::apply_options(stream, spec.options.only(TransportOption::kChoosesPath));
  if (role == Role::kResponder) return;
  outgoing =
      spec.allocate({.bytes = std::min(spec.depth * spec.max_size, kOutgoingBytes), .numa_node = spec.numa_node});
  // Not zeros, which a link that compresses would carry too fast.
  fill_content(Content::kPattern, 0, outgoing->bytes());
}

std::unique_ptr<Initiator> make_initiator(Channel& channel, uint64_t size) {
  return std::make_unique<UdpInitiator>(channel, size);
}

std::unique_ptr<Responder> make_responder(Channel& channel, uint64_t size) {
  return std::make_unique<UdpResponder>(channel, size);
}

}  // namespace rackgauge::udp
