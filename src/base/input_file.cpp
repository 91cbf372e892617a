#include "base/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <mutex>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "base/wait.h"

namespace rackgauge {

// The handler walks the slots without a lock, so they are reused and never freed.
struct ShrinkGuard::Slot {
  Slot* next = nullptr;
  std::atomic<const char*> start = nullptr;  // Null while it is free. Written after `size`.
  std::atomic<size_t> size = 0;
  std::atomic<bool> lost_pages = false;
};

namespace {

std::mutex slots_mutex;
std::atomic<ShrinkGuard::Slot*> first_slot = nullptr;
struct sigaction earlier_action;
size_t page_size = 0;

// Returns whether `address` is guarded, and can now be read.
bool replace_with_zeros(const void* address) {
  for (ShrinkGuard::Slot* slot = first_slot; slot != nullptr; slot = slot->next) {
    const char* start = slot->start;
    const size_t size = slot->size;
    const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
    if (start == nullptr || offset >= size || start != slot->start) continue;
    slot->lost_pages = true;
    const size_t kept = offset / page_size * page_size;
    return mmap(const_cast<char*>(start) + kept, size - kept, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0) != MAP_FAILED;
  }
  return false;
}

void on_bus_error(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool mended = info->si_code == BUS_ADRERR && replace_with_zeros(info->si_addr);
  errno = saved_errno;
  if (mended) return;
  if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) {
    sigaction(signal, &earlier_action, nullptr);
    raise(signal);
  } else if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, info, context);
  } else {
    earlier_action.sa_handler(signal);
  }
}

void install_handler() {
  page_size = sysconf(_SC_PAGESIZE);
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &action, &earlier_action);
}

}  // namespace

ShrinkGuard::ShrinkGuard(std::string_view mapping) {
  const std::scoped_lock lock(slots_mutex);
  if (page_size == 0) install_handler();
  slot_ = first_slot;
  while (slot_ != nullptr && slot_->start != nullptr) slot_ = slot_->next;
  if (slot_ == nullptr) first_slot = slot_ = new Slot{.next = first_slot};
  slot_->lost_pages = false;
  slot_->size = mapping.size();
  slot_->start = mapping.data();
}

ShrinkGuard::~ShrinkGuard() { slot_->start = nullptr; }

bool ShrinkGuard::lost_pages() const { return slot_->lost_pages; }

InputFile::InputFile(const std::filesystem::path& path) : path_(path) {
  const std::string action = fmt::format("cannot read '{}'", terminal_text(path.native()));
  // Without blocking, so that a named pipe with no writer is an error and not a hang.
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file.valid() || fstat(file.get(), &status) != 0) throw errno_error(action, "check the name and its permissions");
  if (!S_ISREG(status.st_mode)) {
    throw Error(action + ": it is not a regular file", "name a file; save a pipe's output to a file first");
  }
  if (status.st_size == 0) return;
  const void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) throw errno_error(action, "raise the limit on address space (ulimit -v)");
  bytes_ = {static_cast<const char*>(start), static_cast<size_t>(status.st_size)};
  identity_ = {status.st_dev, status.st_ino};
  guard_.emplace(bytes_);
}

std::optional<Error> InputFile::loss() const {
  if (!guard_) return std::nullopt;
  // A cut within a page raises no signal. The file is not kept open, since a command may read thousands.
  struct stat status {};
  const bool is_shorter = stat(path_.c_str(), &status) == 0 && std::pair(status.st_dev, status.st_ino) == identity_ &&
                          std::cmp_less(status.st_size, bytes_.size());
  if (!is_shorter && !guard_->lost_pages()) return std::nullopt;
  return Error(fmt::format("'{}' shrank, or its disk failed, while it was being read", terminal_text(path_.native())),
               "run the command again, on a copy if another program is rotating or rewriting the file");
}

void InputFile::check_whole() const {
  if (const std::optional<Error> error = loss()) throw Error(*error);
}

InputFile::~InputFile() {
  guard_.reset();
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

std::string_view utf8_text(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    throw Error("is in UTF-16", "save it as UTF-8, or convert it with 'iconv -f UTF-16 -t UTF-8'");
  while (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  return bytes;
}

std::string read_text_file(const std::filesystem::path& path, uint64_t most_bytes) {
  constexpr Nanos kPipeTimeout = kMinute;
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file.valid()) throw errno_error("cannot be read");
  const Deadline deadline = Deadline::after(kPipeTimeout);
  std::string bytes;
  std::array<char, 64 * kKiB> piece{};
  for (ssize_t size = -1; size != 0;) {
    if (!wait_readable(file.get(), deadline))
      throw Error("was not read to its end within " + format_time(kPipeTimeout));
    size = read(file.get(), piece.data(), piece.size());
    if (size < 0 && errno != EAGAIN) throw errno_error("cannot be read");
    bytes.append(piece.data(), std::max<ssize_t>(size, 0));
    if (bytes.size() > most_bytes) throw Error("is over the limit of " + format_size(most_bytes));
  }
  return std::string(utf8_text(bytes));
}

}  // namespace rackgauge
