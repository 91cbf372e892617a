// What the answering end reports over the TCP connection beside the datagrams: which sends have arrived, and how many
// datagrams its socket has dropped. A report cannot be lost, so a send is lost only if its own datagram is.
//
// A report is two little-endian 32-bit words.
#pragma once

#include "transport/transport.h"

namespace rackgauge::udp {

struct Report {
  bool is_about_drops() const { return count == 0; }

  uint32_t value = 0;  // The number of the first datagram, or else the socket's running total of drops.
  uint32_t count = 0;  // Of datagrams that arrived with consecutive numbers.
};

class ReportWriter {
 public:
  // `most_at_once` reports may be added between two calls of flush() that leave nothing behind.
  ReportWriter(const Fd& stream, size_t most_at_once) : stream_(stream) { reports_.reserve(most_at_once); }

  void add_arrival(uint32_t number) {
    Report* const last = reports_.empty() ? nullptr : &reports_.back();
    if (last != nullptr && !last->is_about_drops() && last->value + last->count == number) {
      ++last->count;
    } else {
      reports_.push_back({number, 1});
    }
  }
  // Reports the total if it has changed.
  void set_drops(uint32_t total) {
    if (std::exchange(drops_, total) != total) reports_.push_back({total, 0});
  }

  bool is_flushed() const { return reports_.empty(); }
  // Writes what the connection takes. Returns false if it is broken.
  bool flush();

 private:
  const Fd& stream_;
  std::vector<Report> reports_;
  size_t written_ = 0;  // Bytes.
  uint32_t drops_ = 0;
};

class ReportReader {
 public:
  static constexpr size_t kMostAtOnce = 64;

  explicit ReportReader(const Fd& stream) : stream_(stream) {}

  // The reports of arrivals that have come, which stay valid until the next call. None if the connection is broken.
  std::optional<std::span<const Report>> read();
  // The other end's running total.
  uint64_t drops() const { return drops_; }

 private:
  const Fd& stream_;
  std::array<Report, kMostAtOnce> buffer_{};
  Report partial_;
  size_t partial_bytes_ = 0;
  uint64_t drops_ = 0;
};

}  // namespace rackgauge::udp
