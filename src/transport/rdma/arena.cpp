#include "transport/rdma/arena.h"

#include "transport/content.h"

namespace rackgauge::rdma {
namespace {

// The pattern is made in chunks that stay in the CPU's cache until they are copied in.
constexpr uint64_t kStagingBytes = 16 * kKiB;
// Each copy to a GPU is a call that waits for the driver.
constexpr uint64_t kGpuStagingBytes = kMiB;

uint64_t huge_page_bytes(const LinkSpec& spec) {
  const std::string size = spec.options.text("huge-pages", "0");
  return size == "any" ? memory::default_huge_page_bytes(spec.files) : parse_size(size);
}

std::unique_ptr<memory::Buffer> allocate_buffers(const QueueLayout& layout, const LinkSpec& spec) {
  // A drop-in server's own flags have met the client's only now.
  check_memory_options(spec.options, layout);
  const memory::Request request{.bytes = layout.qp_count * layout.qp_bytes(),
                                .alignment = spec.options.number("align").value_or(0),
                                .huge_page_bytes = huge_page_bytes(spec),
                                .numa_node = spec.numa_node,
                                .prefault = false};
  const memory::Location location = own_memory(spec.options);
  if (!location.is_gpu()) return spec.allocate(request);
  return memory::GpuBuffer::allocate(memory::find_gpu(location), request);
}

}  // namespace

Arena::Arena(const QueueLayout& layout, const LinkSpec& spec)
    : files_(spec.files),
      qp_bytes_(layout.qp_bytes()),
      buffer_(allocate_buffers(layout, spec)),
      start_(layout.touches_payload() ? buffer_->bytes().data() : buffer_->address()),
      region_bytes_(spec.options.has("region-per-queue") ? qp_bytes_ : buffer_->size()) {
  for (uint64_t start = 0; start < buffer_->size(); start += qp_bytes_) {
    fill_with_pattern(start, layout.area_bytes);
    fill_with_pattern(start + layout.area_bytes, qp_bytes_ - layout.area_bytes);
  }
}

void Arena::fill_with_pattern(uint64_t start, uint64_t length) const {
  std::vector<std::byte> staging(std::min(length, buffer_->cpu_accessible() ? kStagingBytes : kGpuStagingBytes));
  for (uint64_t done = 0; done < length; done += staging.size()) {
    staging.resize(std::min<uint64_t>(staging.size(), length - done));
    fill_content(Content::kPattern, done, staging);
    buffer_->copy_in(start + done, staging);
  }
}

Error Arena::registration_error() const {
  const int code = errno;
  const std::string limit = memory::locked_memory_limit();
  const bool may_be_the_limit = limit != "unlimited" && (code == ENOMEM || code == EPERM || code == EAGAIN);
  if (const memory::GpuBuffer* const on_gpu = gpu_buffer(); on_gpu != nullptr && !may_be_the_limit) {
    const std::string cause = fmt::format("cannot register {} bytes on {} by peermem: {}", buffer_->size(),
                                          on_gpu->gpu().label(), errno_text(code));
    if (const std::optional<Error> missing = memory::missing_peermem(on_gpu->gpu(), files_))
      return Error(fmt::format("{}, and {}", cause, missing->what()), missing->hint());
    return Error(cause,
                 "see dmesg; check that the GPU's BAR1 has room for the buffers, and that the IOMMU passes "
                 "addresses through (iommu=pt)");
  }
  return Error(fmt::format("cannot register {} bytes of buffers for each thread: {}; the locked-memory limit is {}",
                           buffer_->size(), errno_text(code), limit),
               may_be_the_limit ? memory::kLockedMemoryRemedy : "use smaller messages or fewer queues, and see dmesg");
}

}  // namespace rackgauge::rdma
