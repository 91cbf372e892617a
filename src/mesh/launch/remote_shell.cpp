#include "mesh/launch/remote_shell.h"

#include <fmt/format.h>

#include <list>
#include <map>

#include "base/child_process.h"
#include "base/environment.h"
#include "base/host_list.h"
#include "base/units.h"
#include "base/version.h"
#include "base/wait.h"
#include "bench/ssh/dialogue.h"
#include "mesh/launcher.h"

namespace rackgauge::mesh {
namespace {

constexpr size_t kMostLoginsAtOnce = 128;
constexpr size_t kMostLoginBytes = 8 * kKiB;
constexpr Nanos kPauseBetweenLooksAtLogins = 5 * kMillisecond;

enum class LoginFault { kUnreachable, kSilent, kNoProgram, kOtherRelease };

struct FailedLogins {
  std::vector<std::string> hosts;
  std::string last_words;  // Those of the first.
};

ChildLaunch login_command(const std::string& host) {
  const std::string command = ssh::shell_word(helper_program().string()) + " --version";
  const std::string other(environment("RACKGAUGE_SSH"));
  return {.words = other.empty() ? std::vector<std::string>{"ssh", "-x", "-oBatchMode=yes", host, command}
                                 : std::vector<std::string>{other, host, command},
          .hint = "install ssh, or set RACKGAUGE_SSH to one program, without arguments, that takes HOST COMMAND"};
}

class Login {
 public:
  Login(const std::string& host, Nanos timeout)
      : host_(host), process_(login_command(host)), deadline_(Deadline::after(timeout)) {}
  ~Login() { process_.terminate(); }

  // If it is over and has failed, it adds the host to `failed`.
  bool is_over(std::map<LoginFault, FailedLogins>& failed) {
    said_.status = process_.exit_status();
    keep_end(said_.output, process_.read_output());
    keep_end(said_.errors, process_.read_errors());
    if (!said_.status && !deadline_.expired()) return false;
    if (const std::optional<LoginFault> found = fault()) {
      FailedLogins& group = failed[*found];
      if (group.hosts.empty()) group.last_words = said_.last_words();
      group.hosts.push_back(host_);
    }
    return true;
  }

 private:
  static void keep_end(std::string& kept, std::string_view piece) {
    kept += piece;
    if (kept.size() > kMostLoginBytes) kept.erase(0, kept.size() - kMostLoginBytes);
  }

  std::optional<LoginFault> fault() const {
    constexpr int kCannotExecute = 126;
    constexpr int kNotFound = 127;
    if (!said_.status) return LoginFault::kSilent;
    if (said_.status == kCannotExecute || said_.status == kNotFound) return LoginFault::kNoProgram;
    if (said_.status != 0) return LoginFault::kUnreachable;
    if (said_.output.find(fmt::format("rackgauge {}\n", kVersionText)) != std::string::npos) return std::nullopt;
    return LoginFault::kOtherRelease;
  }

  std::string host_;
  ChildProcess process_;
  Deadline deadline_;
  ChildOutput said_;
};

Error error_of_logins(const std::map<LoginFault, FailedLogins>& failed, Nanos timeout, size_t untried) {
  const std::string helper = helper_program();
  const std::map<LoginFault, std::string> phrases = {
      {LoginFault::kUnreachable, "cannot log in to"},
      {LoginFault::kSilent, fmt::format("no answer within {} from", format_time(timeout))},
      {LoginFault::kNoProgram, fmt::format("cannot run {} on", helper)},
      {LoginFault::kOtherRelease, fmt::format("{} is not release {} on", helper, kVersionText)}};
  std::vector<std::string> causes;
  causes.reserve(failed.size() + 1);
  for (const auto& [fault, group] : failed) {
    causes.push_back(fmt::format("{} {}{}", phrases.at(fault), host_ranges(group.hosts, RangeStyle::kShortest),
                                 group.last_words.empty() ? "" : " (" + group.last_words + ')'));
  }
  if (untried > 0) causes.push_back(fmt::format("{} not tried", counted(untried, "more host")));
  const bool is_cut_off = failed.begin()->first <= LoginFault::kSilent;
  return Error(fmt::to_string(fmt::join(causes, "; ")),
               is_cut_off ? "'ssh HOST true' must work without a prompt; fix those hosts, or leave them out of --hosts"
                          : "install this release at the same path on every host, or run it from a shared directory",
               is_cut_off ? ErrorCode::kUnreachable : ErrorCode::kOther);
}

}  // namespace

void check_logins(std::span<const JobHost> hosts, Nanos timeout) {
  if (hosts.front().is_this_host) hosts = hosts.subspan(1);
  std::list<Login> logins;
  std::map<LoginFault, FailedLogins> failed;
  while (true) {
    // Otherwise a rack that is switched off would cost the timeout many times over.
    for (; !hosts.empty() && logins.size() < kMostLoginsAtOnce && !failed.contains(LoginFault::kSilent);
         hosts = hosts.subspan(1))
      logins.emplace_back(hosts.front().name, timeout);
    if (logins.empty()) break;
    wait_until(Deadline::after(kPauseBetweenLooksAtLogins));
    logins.remove_if([&](Login& login) { return login.is_over(failed); });
  }
  if (!failed.empty()) throw error_of_logins(failed, timeout, hosts.size());
}

}  // namespace rackgauge::mesh
