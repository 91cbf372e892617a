#include <fcntl.h>
#include <sys/mman.h>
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

extern "C" {

Segment* urma_register_seg(Context* context, SegmentOptions* options) {
  const uint32_t access = options->flags >> SegmentOptions::kAccessShift & 0x3f;
  if (!is_sound(access))
    return broken("write access needs read, atomic needs both, and local-only excludes them", EINVAL), nullptr;
  if (options->address == 0 || options->address % page_size() != 0)
    return broken("a segment starts on a page", EINVAL), nullptr;
  auto* memory = reinterpret_cast<std::byte*>(options->address);  // NOLINT(performance-no-int-to-ptr)
  const size_t bytes = (options->length + page_size() - 1) / page_size() * page_size();
  // Through the system call, because the sanitizers make mlock() do nothing.
  if (settings.lock_memory && syscall(SYS_mlock, memory, bytes) != 0) return nullptr;
  std::unique_ptr<SharedFile> file = SharedFile::create(kSegmentName, bytes + page_size());
  if (!file) return nullptr;
  std::memcpy(file->bytes.data(), memory, bytes);
  if (mmap(memory, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file->fd, 0) == MAP_FAILED)
    return nullptr;
  SegmentState* state = state_in(*file);
  state->access = access;
  state->registered = true;
  trace("segment of " + std::to_string(bytes) + " access " + std::to_string(access));
  const Segment description{.eid = context->eid,
                            .address_space = static_cast<uint32_t>(getpid()),
                            .address = std::bit_cast<std::array<std::byte, 8>>(options->address),
                            .length = options->length,
                            .attributes = options->flags,
                            .token_id = static_cast<uint32_t>(file->fd)};
  return new MappedSegment{description, Child(context), false, access, std::move(file), state};
}

Status urma_unregister_seg(Segment* segment) {
  auto* mapped = static_cast<MappedSegment*>(segment);
  if (mapped->imported) return broken("an imported segment is unimported, not unregistered", EINVAL);
  mapped->state->registered = false;
  delete mapped;
  return 0;
}

Status urma_get_seg_ctx(Segment* segment, Segment** description, uint32_t* length) {
  *description = new Segment(*segment);
  *length = sizeof(Segment);
  return 0;
}

void urma_put_seg_ctx(Segment* description) { delete description; }

Segment* urma_import_seg(Context* context, Segment* description, uint32_t* /*token*/, uint64_t /*address*/,
                         uint32_t flags) {
  std::unique_ptr<SharedFile> file = SharedFile::open(static_cast<pid_t>(description->address_space),
                                                      std::to_string(description->token_id), kSegmentName);
  if (!file || description->length > file->bytes.size() - page_size()) return nullptr;
  SegmentState* state = state_in(*file);
  const uint32_t access = flags >> kImportAccessShift & 0x3f;
  if (state->access == kLocalOnly || (access & ~state->access) != 0) {
    return broken("an import asks for no more access than the owner gave", EPERM), nullptr;
  }
  return new MappedSegment{*description, Child(context), true, access, std::move(file), state};
}

Status urma_unimport_seg(Segment* segment) {
  auto* mapped = static_cast<MappedSegment*>(segment);
  if (!mapped->imported) return broken("a registered segment is unregistered, not unimported", EINVAL);
  delete mapped;
  return 0;
}
}

}  // namespace rackgauge::urma
