#include "check/node/schedulers/slurm.h"

#include <unistd.h>

#include "base/child_process.h"
#include "base/environment.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "check/node/schedulers/headline.h"
#include "check/node/schedulers/slurm_node.h"

namespace rackgauge::node {
namespace {

constexpr std::string_view kDrainPrefix = "rackgauge: ";
constexpr size_t kLongestDrainReason = 200;
constexpr size_t kMostScontrolBytes = kMiB;
// Two calls, after a check of 20 s, end before slurmd kills us at 60 s.
constexpr Nanos kLongestScontrolCall = 15 * kSecond;
// slurmd gives its HealthCheckProgram no PATH.
constexpr std::string_view kUsualScontrolFolders =
    "/usr/bin:/usr/local/bin:/opt/slurm/bin:/usr/local/slurm/bin:/cm/shared/apps/slurm/current/bin";
constexpr const char* kScontrolHint = "install Slurm's client, or set RACKGAUGE_SCONTROL to the path of scontrol";

std::string find_scontrol() {
  if (const std::string_view named = environment("RACKGAUGE_SCONTROL"); !named.empty()) return std::string(named);
  for (const std::string_view folders : {environment("PATH"), kUsualScontrolFolders}) {
    for (const std::string_view folder : split(folders, ':')) {
      std::string file = fmt::format("{}/scontrol", folder);
      if (!folder.empty() && access(file.c_str(), X_OK) == 0) return file;
    }
  }
  throw Error(fmt::format("scontrol is not on the PATH, nor in {}", kUsualScontrolFolders), kScontrolHint);
}

std::string slurm_node_name(const std::string& host) {
  std::string name(environment("SLURMD_NODENAME"));
  if (name.empty()) name = host.substr(0, host.find('.'));
  // scontrol would take "ALL", "a,b" or "a[1-9]" for many nodes, and "-a" for a flag.
  const std::string lower = to_lower(name);
  if (lower.empty() || lower == "all" || lower.starts_with('-') ||
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos) {
    throw Error(fmt::format("'{}' is not the name of one node", terminal_text(name)),
                "set SLURMD_NODENAME to this node's NodeName in slurm.conf");
  }
  return name;
}

class Scontrol {
 public:
  Scontrol(std::string node, Nanos timeout) : node_(std::move(node)), timeout_(timeout) {}

  SlurmNode show() const {
    return SlurmNode::parse(run({"show", "node", node_},
                                "check 'scontrol ping', and set SLURM_CONF or SLURMD_NODENAME if slurm.conf is "
                                "elsewhere or has another name for this node"));
  }
  void drain(const std::string& reason) const {
    run({"update", "NodeName=" + node_, "State=DRAIN", "Reason=" + reason}, kUpdateHint);
  }
  void resume() const { run({"update", "NodeName=" + node_, "State=RESUME"}, kUpdateHint); }

 private:
  static constexpr const char* kUpdateHint = "run the check as root or as SlurmUser, and see slurmctld's log";

  std::string run(std::vector<std::string> words, const char* hint) const {
    const std::string call = fmt::format("'scontrol {} {}'", words[0], words[1]);
    words.insert(words.begin(), program_);
    ChildOutput answer = ChildProcess({.words = std::move(words), .hint = kScontrolHint})
                             .finish(Deadline::after(timeout_), kMostScontrolBytes);
    if (answer.status == 0) return std::move(answer.output);
    if (answer.status)
      throw Error(fmt::format("{} ended with status {}: {}", call, *answer.status, answer.last_words()), hint);
    if (answer.is_too_long)
      throw Error(fmt::format("{} printed more than {} bytes", call, kMostScontrolBytes), "run that command by hand");
    throw Error(fmt::format("{} did not answer within {}", call, format_time(timeout_)),
                "check 'scontrol ping', and that munge is running", ErrorCode::kTimeout);
  }

  std::string program_ = find_scontrol();
  std::string node_;
  Nanos timeout_;
};

// rackgauge writes reasons of one line, so a reason with more lines has been edited by someone.
bool is_our_reason(std::string_view reason) {
  return reason.starts_with(kDrainPrefix) && reason.find('\n') == std::string_view::npos;
}

// Empty if the node is ours to drain or resume.
std::string why_not_ours(const SlurmNode& node) {
  if (node.is_out_of_service()) return "it is " + node.state;
  if (is_our_reason(node.reason)) return "";
  if (!node.reason.empty()) return "it has someone else's reason: " + node.reason;
  return node.is_drained() ? "it was drained without a reason" : "";
}

}  // namespace

std::string drain_reason(const NodeResult& result) {
  // scontrol strips quotes. To those who read Slurm's output the rest would look like a field, a time stamp or a
  // column.
  constexpr std::string_view kMeaningful = "\"=[]|\\";
  constexpr std::string_view kHarmless = "':()//";
  std::string reason = headline(result, kLongestDrainReason - kDrainPrefix.size());
  for (char& letter : reason) {
    if (const size_t at = kMeaningful.find(letter); at != std::string_view::npos) letter = kHarmless[at];
  }
  return fmt::format("{}{}", kDrainPrefix, trim(reason));
}

void tell_slurm(NodeResult& result, Nanos timeout) {
  SchedulerAction& done = result.scheduler.emplace();
  const auto record = [&](const char* action, std::string_view detail) {
    done.action = action;
    done.detail = fitted_line(detail, 2 * kLongestDrainReason);
  };
  if (result.outcome != Outcome::kPass && result.outcome != Outcome::kFail)
    return record("none", "an inconclusive check neither drains nor resumes");

  record("failed", "Slurm could not be updated");  // It stays if anything below throws.
  done.node = slurm_node_name(result.host.name);
  const Scontrol scontrol(done.node, std::min(timeout, kLongestScontrolCall));
  // Slurm has no conditional update, so nothing slow may come between this and the change.
  const SlurmNode node = scontrol.show();
  done.state = terminal_text(node.state);
  if (const std::string why = why_not_ours(node); !why.empty())
    return record("none", fmt::format("{} is left alone, since {}", done.node, why));

  if (result.outcome == Outcome::kPass) {
    if (!node.is_drained()) return record("none", done.node + " is in service");
    scontrol.resume();
    return record("resumed", fmt::format("{} is resumed; its reason was {}", done.node, node.reason));
  }
  done.reason = drain_reason(result);
  if (node.is_drained() && node.reason == done.reason)
    return record("none", done.node + " is already drained for this reason");
  scontrol.drain(done.reason);
  record(node.is_drained() ? "updated" : "drained",
         fmt::format("{} {} {}", done.node,
                     node.is_drained() ? "stays drained, with the new reason" : "is drained, with the reason",
                     done.reason));
}

}  // namespace rackgauge::node
