#include "transport/udp/reports.h"

#include <cerrno>

namespace rackgauge::udp {

bool ReportWriter::flush() {
  if (reports_.empty()) return true;
  const std::span<const std::byte> rest = std::as_bytes(std::span(reports_)).subspan(written_);
  const ssize_t sent = send(stream_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (sent < 0) return errno == EAGAIN || errno == EINTR;
  written_ += sent;
  if (std::cmp_equal(sent, rest.size())) {
    reports_.clear();
    written_ = 0;
  }
  return true;
}

std::optional<std::span<const Report>> ReportReader::read() {
  buffer_.front() = partial_;
  const std::span<std::byte> space = std::as_writable_bytes(std::span(buffer_)).subspan(partial_bytes_);
  const ssize_t received = recv(stream_.get(), space.data(), space.size(), 0);
  if (received == 0 || (received < 0 && errno != EAGAIN && errno != EINTR)) return std::nullopt;
  const size_t bytes = partial_bytes_ + std::max<ssize_t>(received, 0);
  const size_t whole = bytes / sizeof(Report);
  partial_bytes_ = bytes % sizeof(Report);
  if (partial_bytes_ > 0) partial_ = buffer_[whole];
  size_t arrivals = 0;
  for (const Report report : std::span(buffer_).first(whole)) {
    if (report.is_about_drops()) {
      drops_ += report.value - static_cast<uint32_t>(drops_);
    } else {
      buffer_[arrivals++] = report;
    }
  }
  return std::span(buffer_).first(arrivals);
}

}  // namespace rackgauge::udp
