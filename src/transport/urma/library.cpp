#include "transport/urma/library.h"

#include <fmt/core.h>

#include <mutex>

#include "base/environment.h"
#include "base/text.h"

namespace rackgauge::urma {
namespace {

std::string file_name() {
  const std::string_view given = environment("RACKGAUGE_URMA_LIB");
  return std::string(given.empty() ? "liburma.so.0" : given);
}

}  // namespace

// Neither the soname nor the API's version number changes with the layout, but the exports do.
Library::Library()
    : file_(file_name(), "install UMDK 25.12 or later (umdk-urma-lib), or name the library in RACKGAUGE_URMA_LIB") {
  if (is_stand_in()) return;
  if (const std::optional<Abi> installed = abi_of_installed_headers()) {
    abi_ = *installed;
  } else if (get_rjetty == nullptr) {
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
                         "check that a provider, such as udma, is installed in its urma/ folder");
    }
  }
  ++holders;
  return {&library, [](const Library* held) {
            const std::scoped_lock release_lock(mutex);
            if (--holders == 0) held->uninit();
          }};
}

void Library::log_to_standard_error() const {
  if (register_log_func == nullptr) return;
  register_log_func([](int /*level*/, char* message) { fmt::print(stderr, "liburma: {}\n", trim(message)); });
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

Error status_error(std::string_view action, Status status, std::string hint) {
  return Error(fmt::format("{}: {}", action, status == kGeneralFailure ? "liburma gives no cause" : errno_text(status)),
               std::move(hint));
}

}  // namespace rackgauge::urma
