#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "standin/objects.h"

namespace rackgauge::urma {
namespace {

constexpr const char* kSegmentName = "stand-in-segment";

size_t page_size() { return sysconf(_SC_PAGESIZE); }

SegmentState* state_in(const SharedFile& file) {
  return reinterpret_cast<SegmentState*>(file.bytes.last(page_size()).data());
}

bool is_sound(uint32_t access) {
  return access == kLocalOnly || access == kMayRead || access == (kMayRead | kMayWrite) ||
         access == (kMayRead | kMayWrite | kMayAtomic);
}

// The kernel gives EFAULT where the CPU would fault.
bool is_hidden(const std::byte* memory) {
  const std::unique_ptr<SharedFile> scratch = SharedFile::create("stand-in-probe", 1);
  return scratch && syscall(SYS_write, scratch->fd, memory, 1) < 0 && errno == EFAULT;
}

// This file ignores the protection of pages, as a DMA engine does.
int open_memory_of(pid_t process) {
  return open(("/proc/" + std::to_string(process) + "/mem").c_str(), O_RDWR | O_CLOEXEC);
}

// Null, with errno set, on failure.
std::unique_ptr<SharedFile> swap_for_file(std::byte* memory, size_t bytes) {
  // Through the system call, because the sanitizers make mlock() do nothing.
  if (settings.lock_memory && syscall(SYS_mlock, memory, bytes) != 0) return nullptr;
  std::unique_ptr<SharedFile> file = SharedFile::create(kSegmentName, bytes + page_size());
  if (!file) return nullptr;
  std::memcpy(file->bytes.data(), memory, bytes);
  if (mmap(memory, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file->fd, 0) == MAP_FAILED)
    return nullptr;
  return file;
}

Segment* make_segment(const Segment& description, Context* context, bool imported, uint32_t access,
                      std::unique_ptr<SharedFile> file) {
  SegmentState* state = state_in(*file);
  const int memory = state->hidden ? open_memory_of(static_cast<pid_t>(description.address_space)) : -1;
  if (state->hidden && memory < 0) return refuse("cannot open the owner's memory in /proc", errno), nullptr;
  return new MappedSegment{description, Child(context), imported, access, std::move(file), state, memory};
}

void delete_segment(MappedSegment* segment) {
  if (segment->process_memory >= 0) close(segment->process_memory);
  delete segment;
}

}  // namespace

SharedFile::SharedFile(int descriptor, size_t length) : fd(descriptor) {
  void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (start != MAP_FAILED) bytes = {static_cast<std::byte*>(start), length};
}

SharedFile::~SharedFile() {
  munmap(bytes.data(), bytes.size());
  close(fd);
}

std::unique_ptr<SharedFile> SharedFile::create(const std::string& name, size_t bytes) {
  auto file = std::make_unique<SharedFile>(memfd_create(name.c_str(), MFD_CLOEXEC), bytes);
  return !file->bytes.empty() && ftruncate(file->fd, static_cast<off_t>(bytes)) == 0 ? std::move(file) : nullptr;
}

// The name is checked, so that a peer cannot have any other file opened.
std::unique_ptr<SharedFile> SharedFile::open(pid_t owner, const std::string& fd, const std::string& name) {
  const std::string path = "/proc/" + std::to_string(owner) + "/fd/" + fd;
  std::error_code ignored;
  errno = ENOENT;
  if (std::filesystem::read_symlink(path, ignored) != "/memfd:" + name + " (deleted)") return nullptr;
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  struct stat status {};
  if (fstat(descriptor, &status) != 0) return nullptr;
  auto file = std::make_unique<SharedFile>(descriptor, status.st_size);
  return file->bytes.empty() ? nullptr : std::move(file);
}

uint64_t MappedSegment::start() const { return std::bit_cast<uint64_t>(address); }

std::optional<std::span<const std::byte>> MappedSegment::read(const Sge& sge, std::vector<std::byte>& staging) const {
  if (process_memory < 0) return file->bytes.subspan(sge.address - start(), sge.length);
  staging.resize(sge.length);
  if (pread(process_memory, staging.data(), sge.length, static_cast<off_t>(sge.address)) != sge.length)
    return std::nullopt;
  return staging;
}

bool MappedSegment::write(uint64_t to, std::span<const std::byte> bytes) const {
  if (bytes.empty()) return true;
  if (process_memory >= 0)
    return pwrite(process_memory, bytes.data(), bytes.size(), static_cast<off_t>(to)) == std::ssize(bytes);
  const std::span<std::byte> place = file->bytes.subspan(to - start(), bytes.size());
  std::memcpy(place.data(), bytes.data(), bytes.size() - 1);
  std::atomic_ref(place.back()).store(bytes.back(), std::memory_order_release);
  return true;
}

extern "C" {

// A token id is only something that the caller has to free before its context.
Child* urma_alloc_token_id(Context* context) { return new Child(context); }

Status urma_free_token_id(Child* token_id) {
  delete token_id;
  return 0;
}

Segment* urma_register_seg(Context* context, SegmentOptions* options) {
  const uint32_t access = options->flags >> SegmentOptions::kAccessShift & 0x3f;
  if (!is_sound(access))
    return broken("write access needs read, atomic needs both, and local-only excludes them", EINVAL), nullptr;
  if (options->address == 0 || options->address % page_size() != 0)
    return broken("a segment starts on a page", EINVAL), nullptr;
  auto* memory = reinterpret_cast<std::byte*>(options->address);  // NOLINT(performance-no-int-to-ptr)
  const size_t bytes = (options->length + page_size() - 1) / page_size() * page_size();
  const bool hidden = is_hidden(memory);
  if (hidden && settings.no_gpu_memory) return refuse("cannot pin the pages", EFAULT), nullptr;
  // Under Yama, the peer could not otherwise open our memory.
  if (hidden && access != kLocalOnly) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  std::unique_ptr<SharedFile> file =
      hidden ? SharedFile::create(kSegmentName, page_size()) : swap_for_file(memory, bytes);
  if (!file) return refuse("cannot pin the pages", errno), nullptr;
  SegmentState* state = state_in(*file);
  state->hidden = hidden;
  state->access = access;
  state->registered = true;
  trace("segment of " + std::to_string(bytes) + " access " + std::to_string(access) +
        (hidden ? ", hidden from the CPU" : ""));
  const Segment description{.eid = context->eid,
                            .address_space = static_cast<uint32_t>(getpid()),
                            .address = std::bit_cast<std::array<std::byte, 8>>(options->address),
                            .length = options->length,
                            .attributes = options->flags,
                            .token_id = static_cast<uint32_t>(file->fd)};
  return make_segment(description, context, false, access, std::move(file));
}

Status urma_unregister_seg(Segment* segment) {
  auto* mapped = static_cast<MappedSegment*>(segment);
  if (mapped->imported) return broken("an imported segment is unimported, not unregistered", EINVAL);
  mapped->state->registered = false;
  delete_segment(mapped);
  return 0;
}

Status urma_get_seg_ctx(Segment* segment, Segment** description, uint32_t* length) {
  // urma_perftest also gives urma_put_seg_ctx what it has allocated itself.
  *description = new (std::malloc(sizeof(Segment))) Segment(*segment);
  *length = sizeof(Segment);
  return 0;
}

void urma_put_seg_ctx(Segment* description) { std::free(description); }

Segment* urma_import_seg(Context* context, Segment* description, uint32_t* /*token*/, uint64_t /*address*/,
                         uint32_t flags) {
  std::unique_ptr<SharedFile> file = SharedFile::open(static_cast<pid_t>(description->address_space),
                                                      std::to_string(description->token_id), kSegmentName);
  if (!file) return nullptr;
  const SegmentState* state = state_in(*file);
  if (!state->hidden && description->length > file->bytes.size() - page_size()) return nullptr;
  const uint32_t access = flags >> kImportAccessShift & 0x3f;
  if (state->access == kLocalOnly || (access & ~state->access) != 0) {
    return broken("an import asks for no more access than the owner gave", EPERM), nullptr;
  }
  return make_segment(*description, context, true, access, std::move(file));
}

Status urma_unimport_seg(Segment* segment) {
  auto* mapped = static_cast<MappedSegment*>(segment);
  if (!mapped->imported) return broken("a registered segment is unregistered, not unimported", EINVAL);
  delete_segment(mapped);
  return 0;
}
}

}  // namespace rackgauge::urma
