#include "transport/rdma/arena.h"

#include <fmt/core.h>

#include "base/units.h"
#include "transport/content.h"

namespace rackgauge::rdma {
namespace {

// The pattern is made in chunks that stay in the CPU's cache until they are copied in.
constexpr uint64_t kStagingBytes = 16 * kKiB;

uint64_t huge_page_bytes(const LinkSpec& spec) {
  const std::string size = spec.options.text("huge-pages", "0");
  return size == "any" ? memory::default_huge_page_bytes(spec.files) : parse_size(size);
}

}  // namespace

Arena::Arena(const QueueLayout& layout, const LinkSpec& spec, std::optional<int> numa_node)
    : qp_bytes_(layout.qp_bytes()),
      buffer_(spec.allocate({.bytes = layout.qp_count * qp_bytes_,
                             .alignment = spec.options.number("align").value_or(0),
                             .huge_page_bytes = huge_page_bytes(spec),
                             .numa_node = numa_node,
                             .prefault = false})),
      start_(layout.touches_payload() ? buffer_->bytes().data() : buffer_->address()),
      region_bytes_(spec.options.has("region-per-queue") ? qp_bytes_ : buffer_->size()) {
  for (uint64_t start = 0; start < buffer_->size(); start += qp_bytes_) {
    fill_with_pattern(start, layout.area_bytes);
    fill_with_pattern(start + layout.area_bytes, qp_bytes_ - layout.area_bytes);
  }
}

void Arena::fill_with_pattern(uint64_t start, uint64_t length) const {
  std::vector<std::byte> staging(kStagingBytes);
  for (uint64_t done = 0; done < length; done += staging.size()) {
    staging.resize(std::min(kStagingBytes, length - done));
    fill_content(Content::kPattern, done, staging);
    buffer_->copy_in(start + done, staging);
  }
}

void Arena::fill_with_zeros(uint32_t qp, uint64_t offset, uint64_t length) const {
  buffer_->copy_in(qp * qp_bytes_ + offset, std::vector<std::byte>(length));
}

Error Arena::registration_error() const {
  const int code = errno;
  const std::string limit = memory::locked_memory_limit();
  const bool may_be_the_limit = limit != "unlimited" && (code == ENOMEM || code == EPERM || code == EAGAIN);
  return Error(fmt::format("cannot register {} bytes of buffers for each thread: {}; the locked-memory limit is {}",
                           buffer_->size(), errno_text(code), limit),
               may_be_the_limit ? memory::kLockedMemoryRemedy : "use smaller messages or fewer queues, and see dmesg");
}

}  // namespace rackgauge::rdma
