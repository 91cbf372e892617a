// How a probe reads the node. What is missing is passed over in silence. What is there and is forbidden, damaged or
// hanging is recorded as unread, and the rest goes on.
#pragma once

#include <atomic>

#include "check/node/plan.h"
#include "result/node/result.h"

namespace rackgauge::node {

// The step that a probe is in, in memory that it shares with the process that watches it.
struct StepWatch {
  std::atomic<Nanos> timeout{0};
  std::atomic<Nanos> since{0};  // 0 between steps.
  std::array<char, 2048> name{};
};

// A step that hung or crashed in an earlier attempt of the probe, and is passed over in this one.
struct FailedStep {
  std::string name;  // One that ends in a slash stands for all the files of that folder.
  std::string reason;
};

class Reader {
 public:
  // `known` has what the probes of the earlier stage found.
  Reader(const CheckPlan& check_plan, const Inventory& known_so_far, std::vector<FailedStep> failed = {},
         StepWatch* watch = nullptr)
      : plan(check_plan), known(known_so_far), failed_(std::move(failed)), watch_(watch) {}

  // Says which checks need what is read from now on, and whom it concerns; without subjects, that is the host.
  void purpose(std::vector<std::string> checks, std::vector<std::string> subjects = {});

  // Runs something that may hang or crash, such as a call into a driver's library. If it does, the probe is killed and
  // run again, and this then records `name` as unread and returns false. So a name must be the same in each attempt.
  // Steps do not nest, but a step may read files.
  // `remedy` replaces the usual advice for such a step.
  bool step(const std::string& name, Nanos timeout, const std::function<void()>& work, const char* remedy = nullptr);
  // For a long step that has made progress: its timeout starts again.
  void renew_step() const;
  Nanos file_timeout() const { return plan.timeout / kFilesThatMayHang; }

  // At most `most` bytes. None if the file is missing or unread.
  std::optional<std::string> bytes(const std::string& path, size_t most);
  // Without surrounding white space.
  std::optional<std::string> text(const std::string& path);
  // For a file that must be there, and not empty.
  std::optional<std::string> required_text(const std::string& path);
  // For a file that fails in the ordinary course of things, like the speed of a link that is down. Only a hang is
  // recorded.
  std::optional<std::string> text_if_any(const std::string& path);
  // A whole number, in decimal or after "0x".
  std::optional<uint64_t> count(const std::string& path);

  bool exists(const std::string& path);
  // Sorted.
  std::vector<std::string> names_in(const std::string& folder);
  // What a symbolic link holds, and the last part of that; empty if there is none.
  std::filesystem::path link_target(const std::string& path);
  std::string link_name(const std::string& path) { return link_target(path).filename(); }
  // With the links resolved; empty if it is missing.
  std::filesystem::path real_path(const std::string& path);

  void cannot_read(std::string what, std::string reason, std::string remedy);
  void cannot_read(const std::string& path, int errno_value);
  void damaged(const std::string& path, std::string_view contents);
  const std::vector<Unread>& unread() const { return unread_; }

  const CheckPlan& plan;
  const Inventory& known;
  const std::string sys = plan.files.sysfs.string() + '/';
  // A /proc that describes another machine than /sys does is not read: this is then a folder with nothing in it.
  const std::string proc = matching_procfs(plan.files);

 private:
  static constexpr int kFilesThatMayHang = 10;

  static std::string matching_procfs(const SystemFiles& files);
  std::optional<std::string> read_file(const std::string& path, size_t most, bool must_work);
  void publish_step(const std::string& name, Nanos timeout) const;

  std::vector<FailedStep> failed_;
  StepWatch* watch_;
  std::vector<std::string> checks_;
  std::vector<std::string> subjects_;
  std::vector<Unread> unread_;
};

}  // namespace rackgauge::node
