#include "bench/ssh/far_end.h"

#include <mutex>
#include <set>
#include <thread>

#include "base/address.h"
#include "base/output_file.h"
#include "base/wait.h"
#include "bench/control/messages.h"
#include "bench/ssh/dialogue.h"

namespace rackgauge::ssh {
namespace {

constexpr Nanos kPauseBetweenQuestions = kSecond;

// A client that is killed closes our input, but one that is frozen or cut off does not, so the server asks for signs of
// life. It does not ask during a run: that has deadlines of its own, and ssh's wake-ups would show in its tail.
class ClientWatch final : public ServerHooks {
 public:
  ClientWatch(uint16_t port, Nanos timeout) : port_(port), timeout_(timeout) {}

  void ready() override { say(marked_line(kListening, fmt::format("{} {}", control::kVersion, port_))); }
  int wake_fd() const override { return STDIN_FILENO; }

  bool is_done() override {
    if (wait_readable(STDIN_FILENO, Deadline::after(0))) {
      std::array<char, 256> answers{};
      if (read(STDIN_FILENO, answers.data(), answers.size()) <= 0) return true;
      client_lives();
    }
    if (has_runs()) client_lives();
    if (is_answer_due_ && deadline_.expired()) return true;
    if (deadline_.expired()) {
      say(marked_line(kAsking));
      is_answer_due_ = true;
      deadline_ = Deadline::after(timeout_);
    }
    return false;
  }

  // Each run has a thread of its own, and may end without having been admitted.
  void admit(const Workload& /*workload*/, const std::string& /*test*/, LinkSpec& /*spec*/) override {
    const std::scoped_lock lock(mutex_);
    runs_.insert(std::this_thread::get_id());
  }

  void run_ended(const std::optional<Error>& /*failure*/) override {
    const std::scoped_lock lock(mutex_);
    runs_.erase(std::this_thread::get_id());
  }

 private:
  static void say(std::string_view line) {
    if (!write_all(STDOUT_FILENO, line)) throw errno_error("cannot write to the client");
  }

  void client_lives() {
    is_answer_due_ = false;
    deadline_ = Deadline::after(kPauseBetweenQuestions);
  }

  bool has_runs() {
    const std::scoped_lock lock(mutex_);
    return !runs_.empty();
  }

  uint16_t port_;
  Nanos timeout_;
  bool is_answer_due_ = false;
  Deadline deadline_ = Deadline::after(kPauseBetweenQuestions);  // For the answer, or else for the next question.
  std::mutex mutex_;
  std::set<std::thread::id> runs_;
};

}  // namespace

std::string receive_token(Nanos timeout) {
  const Deadline deadline = Deadline::after(timeout);
  std::string line;
  for (char letter = 0; line.size() <= limits::kMaxTokenBytes && wait_readable(STDIN_FILENO, deadline) &&
                        read(STDIN_FILENO, &letter, 1) == 1;
       line += letter) {
    if (letter == '\n' && !trim(line).empty()) return std::string(trim(line));
  }
  throw Error("no token came on standard input",
              "ssh must pass its input on: leave out -n and StdinNull, and let no login script read it");
}

void serve_while_client_lives(const Machine& machine, const ServerOptions& options, std::vector<Fd> listeners) {
  ClientWatch watch(Address::local_end_of(listeners.front().get()).port(), options.timeout);
  serve(machine, options, std::move(listeners), watch);
}

}  // namespace rackgauge::ssh
