#include "transport/urma/library.h"

#include <fmt/core.h>
#include <syslog.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "base/environment.h"
#include "base/text.h"

namespace rackgauge::urma {
namespace {

std::string file_name() {
  const std::string_view given = environment("RACKGAUGE_URMA_LIB");
  return std::string(given.empty() ? "liburma.so.0" : given);
}

enum class LogSink { kNone, kSyslog, kStandardError };
std::atomic<LogSink> log_sink = LogSink::kNone;
thread_local std::string first_logged_error;

// liburma logs a failure after errno has been set. Its own logger calls syslog(), which may overwrite errno.
void take_log_line(int level, char* message) {
  const int code = errno;
  if (level <= LOG_ERR && first_logged_error.empty()) first_logged_error = trim(message);
  if (log_sink == LogSink::kSyslog) syslog(level, "%s", message);
  if (log_sink == LogSink::kStandardError) fmt::print(stderr, "liburma: {}\n", trim(message));
  errno = code;
}

}  // namespace

// Neither the soname nor the API's version number changes with the layout, but the exports do.
Library::Library()
    : file_(file_name(), "install UMDK 25.12 or later (umdk-urma-lib), or name the library in RACKGAUGE_URMA_LIB") {
  if (register_log_func != nullptr) register_log_func(take_log_line);
  if (is_stand_in()) return;
  log_sink = LogSink::kSyslog;
  if (const std::optional<Abi> installed = abi_of_installed_headers()) {
    abi_ = *installed;
  } else if (is_before_2606()) {
    abi_ = kAbi2512;
    if (get_smac == nullptr) return;
    abi_.port_count = 0;
    abi_doubt_ =
        "this liburma is from between 25.12 and 26.06, and those of April to June 2026 describe jetties differently";
  }
}

std::shared_ptr<const Library> Library::load() {
  static const Library library;
  static std::mutex mutex;
  static unsigned holders = 0;

  const std::scoped_lock lock(mutex);
  if (holders == 0) {
    InitOptions options{};
    if (const Status status = library.init(&options); status != 0) {
      throw status_error("cannot start liburma", status,
                         "check that a provider, such as udma, is installed in its urma/ directory");
    }
  }
  ++holders;
  return {&library, [](const Library* held) {
            const std::scoped_lock release_lock(mutex);
            if (--holders == 0) held->uninit();
          }};
}

void Library::log_to_standard_error() const {
  log_sink = LogSink::kStandardError;
  // The library answers with a line, which shows the user that its log is coming through.
  if (register_log_func != nullptr) register_log_func(take_log_line);
}

std::vector<DeviceHandle*> Library::devices() const {
  int count = 0;
  DeviceHandle** list = get_device_list(&count);
  if (list == nullptr) {
    throw Error("there is no URMA device", "load the ubcore, uburma and udma modules, and see 'urma_admin show'");
  }
  std::vector<DeviceHandle*> handles(list, list + count);
  free_device_list(list);
  return handles;
}

void clear_failure() {
  first_logged_error.clear();
  errno = 0;
}

Error creation_error(std::string_view action) {
  Status status = errno;
  // udma calls syslog() itself, which leaves ENOENT on a host that has no syslog daemon.
  if (status == 0 || (status == ENOENT && access("/dev/log", F_OK) != 0)) status = kGeneralFailure;
  return status_error(action, status, first_logged_error.empty() ? kLogHint : "liburma logged: " + first_logged_error);
}

Error status_error(std::string_view action, Status status, std::string hint) {
  // The bonding provider gives negative errno values.
  status = std::abs(status);
  return Error(fmt::format("{}: {}", action, status == kGeneralFailure ? "liburma gives no cause" : errno_text(status)),
               std::move(hint));
}

}  // namespace rackgauge::urma
