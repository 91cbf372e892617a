#pragma once

#include <memory>
#include <vector>

#include "base/error.h"
#include "base/shared_library.h"
#include "transport/urma/functions.h"

namespace rackgauge::urma {

// liburma, initialised for as long as anyone holds this. A process must not fork meanwhile.
class Library {
 public:
  // $RACKGAUGE_URMA_LIB, or liburma.so.0.
  static std::shared_ptr<const Library> load();

  std::vector<DeviceHandle*> devices() const;
  // Sends liburma's log there in place of syslog.
  void log_to_standard_error() const;
  bool is_stand_in() const { return file_.has("rackgauge_stand_in"); }
  bool is_before_2606() const { return get_rjetty == nullptr; }
  const Abi& abi() const { return abi_; }
  // Why the layout may not be this library's; empty if there is no doubt.
  const std::string& abi_doubt() const { return abi_doubt_; }

 private:
  Library();

  SharedLibrary file_;
  Abi abi_ = kAbi2606;
  std::string abi_doubt_;

 public:
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a member's name.
#define REQUIRED(name) decltype(&urma_##name) name = file_.require("urma_" #name)
#define OPTIONAL(name) decltype(&urma_##name) name = file_.optional("urma_" #name)
  // NOLINTEND(bugprone-macro-parentheses)
  REQUIRED(init);
  REQUIRED(uninit);
  REQUIRED(get_device_list);
  REQUIRED(free_device_list);
  REQUIRED(query_device);
  REQUIRED(get_eid_list);
  REQUIRED(free_eid_list);
  REQUIRED(create_context);
  REQUIRED(delete_context);
  REQUIRED(create_jfc);
  REQUIRED(delete_jfc);
  REQUIRED(create_jfr);
  REQUIRED(delete_jfr);
  REQUIRED(create_jetty);
  REQUIRED(modify_jetty);
  REQUIRED(flush_jetty);
  REQUIRED(delete_jetty);
  REQUIRED(register_seg);
  REQUIRED(unregister_seg);
  REQUIRED(import_seg);
  REQUIRED(unimport_seg);
  REQUIRED(import_jetty);
  REQUIRED(unimport_jetty);
  REQUIRED(bind_jetty);
  REQUIRED(unbind_jetty);
  REQUIRED(advise_jetty);
  REQUIRED(unadvise_jetty);
  REQUIRED(post_jetty_send_wr);
  REQUIRED(post_jetty_recv_wr);
  REQUIRED(poll_jfc);
  REQUIRED(create_jfce);
  REQUIRED(delete_jfce);
  REQUIRED(rearm_jfc);
  REQUIRED(wait_jfc);
  REQUIRED(ack_jfc);
  REQUIRED(user_ctl);
  // These came with 25.12, and so keep out older releases, whose structures differ.
  REQUIRED(set_context_opt);
  REQUIRED(import_jetty_ex);
  REQUIRED(bind_jetty_ex);
  REQUIRED(get_tp_list);
  REQUIRED(set_tp_attr);
  // Not needed to run, or newer than 25.12.
  OPTIONAL(register_log_func);
  OPTIONAL(get_smac);
  OPTIONAL(get_dmac);
  OPTIONAL(get_rjetty);
  OPTIONAL(put_rjetty);
  OPTIONAL(get_seg_ctx);
  OPTIONAL(put_seg_ctx);
#undef REQUIRED
#undef OPTIONAL
};

inline constexpr const char* kLogHint = "liburma logs the reason to syslog; URMA_LOG_LEVEL=debug gives more";
inline constexpr const char* kRebuildHint = "install umdk-urma-devel of the same release, and build rackgauge again";

Error status_error(std::string_view action, Status status, std::string hint = kLogHint);
inline void check(Status status, std::string_view action) {
  if (status != 0) throw status_error(action, status);
}

template <typename Object>
using Owned = std::unique_ptr<Object, Status (*)(Object*)>;

// A call that makes an object says why it failed only in errno, if at all, and in the log. Clear this thread's record
// of both before the call.
void clear_failure();
Error creation_error(std::string_view action);

// Owns what `create` makes, or throws.
template <typename Object, typename Create>
Owned<Object> own(std::string_view action, Status (*destroy)(Object*), Create create) {
  clear_failure();
  Object* object = create();
  if (object == nullptr) throw creation_error(action);
  return {object, destroy};
}

}  // namespace rackgauge::urma
