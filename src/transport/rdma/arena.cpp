#include "transport/rdma/arena.h"

#include "transport/content.h"

namespace rackgauge::rdma {
namespace {

using enum Scope;
using enum TransportOption::Trait;

// clang-format off
constexpr auto kMemoryOptions = std::to_array<TransportOption>({
    {"memory", "NAME", "Where our buffers are: host, cuda:N or rocm:N (host)", 0, 0, kOwnEnd, kNamesEndpoint, "peer-memory"},
    {"peer-memory", "NAME", "The same for the peer", 0, 0, kPeerEnd, kNamesEndpoint},
    {"gpu-registration", "peermem|dmabuf", "How the adapter gets at GPU memory (the one that works)", 0, 0, kOwnEnd},
    {"huge-pages", "2m|1g|any", "Take buffers from reserved huge pages", 0, 0, kOwnEnd, kSizesMemory},
    {"align", "BYTES", "Align buffers to this many bytes (a page)", 4 * kKiB, kGiB, kOwnEnd, kSizesMemory},
    {"region-per-queue", "", "Register each queue's buffer on its own"},
});
// clang-format on

// The pattern is made in chunks that stay in the CPU's cache until they are copied in.
constexpr uint64_t kStagingBytes = 16 * kKiB;

uint64_t huge_page_bytes(const LinkSpec& spec) {
  const std::string size = spec.options.text("huge-pages", "0");
  return size == "any" ? memory::default_huge_page_bytes(spec.files) : parse_size(size);
}

}  // namespace

std::span<const TransportOption> memory_options() { return kMemoryOptions; }

Arena::Arena(const QueueLayout& layout, const LinkSpec& spec)
    : qp_bytes_(layout.qp_bytes()),
      buffer_(spec.allocate({.bytes = layout.qp_count * qp_bytes_,
                             .alignment = spec.options.number("align").value_or(0),
                             .huge_page_bytes = huge_page_bytes(spec),
                             .numa_node = spec.numa_node,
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

Error Arena::registration_error() const {
  const int code = errno;
  const std::string limit = memory::locked_memory_limit();
  const bool may_be_the_limit = limit != "unlimited" && (code == ENOMEM || code == EPERM || code == EAGAIN);
  return Error(fmt::format("cannot register {} bytes of buffers for each thread: {}; the locked-memory limit is {}",
                           buffer_->size(), errno_text(code), limit),
               may_be_the_limit ? memory::kLockedMemoryRemedy : "use smaller messages or fewer queues, and see dmesg");
}

}  // namespace rackgauge::rdma
