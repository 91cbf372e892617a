#include "agent/client.h"

#include <cstring>

#include "agent/limits.h"
#include "agent/serving/call_server.h"
#include "agent/serving/unix_socket.h"
#include "base/environment.h"
#include "base/json/codec.h"
#include "base/safe_text.h"
#include "base/socket.h"
#include "base/wait.h"

namespace rackgauge::agent {
namespace {

constexpr const char* kSystemSocket = "/run/rackgauge/agent.sock";
constexpr size_t kLongestReply = 64 * kMiB;

Error not_an_agent() { return Error("the program on that socket is not an agent", "check --socket"); }

std::vector<Process> expected(std::optional<std::vector<Process>> list) {
  if (!list) throw not_an_agent();
  return *std::move(list);
}

class Call {
 public:
  Call(const std::string& path, const ControlRequest& request) : socket_(unix_socket(SOCK_STREAM)) {
    const UnixAddress address(path);
    int code = connect(socket_.get(), address.get(), address.length) == 0 ? 0 : errno;
    if (code == 0) code = send_all(socket_, framed(to_json(request)), Deadline::after(limits::kTimeout));
    if (code != 0) {
      throw Error(fmt::format("no agent answers on {}: {}", terminal_text(path), errno_text(code)),
                  "start 'rackgauge agent', or give its --socket");
    }
  }

  ControlReply reply() {
    uint32_t length = 0;
    while (bytes_.size() < sizeof length) receive();
    std::memcpy(&length, bytes_.data(), sizeof length);
    if (length > kLongestReply) throw not_an_agent();
    while (bytes_.size() < sizeof length + length) receive();
    ControlReply reply;
    try {
      reply = from_peer_json<ControlReply>(std::string_view(bytes_).substr(sizeof length, length));
    } catch (const JsonError&) {
      throw not_an_agent();
    }
    bytes_.erase(0, sizeof length + length);
    if (!reply.error.empty()) throw Error("the agent refuses the request: " + reply.error);
    return reply;
  }

  std::string line() {
    for (size_t searched = 0; bytes_.find('\n', searched) == std::string::npos; receive()) searched = bytes_.size();
    std::string line = bytes_.substr(0, bytes_.find('\n') + 1);
    bytes_.erase(0, line.size());
    return line;
  }

 private:
  void receive() {
    if (!wait_readable(socket_.get(), Deadline::after(limits::kTimeout)))
      throw Error("the agent has not answered within " + format_time(limits::kTimeout),
                  "check that the agent's process is not stopped");
    std::array<char, 64 * kKiB> piece{};
    const ssize_t size = recv(socket_.get(), piece.data(), piece.size(), 0);
    if (size <= 0)
      throw Error("the agent closed the connection before the end of its answer",
                  "try again, and read the output promptly");
    bytes_.append(piece.data(), size);
    if (bytes_.size() > 2 * kLongestReply) throw not_an_agent();
  }

  Fd socket_;
  std::string bytes_;
};

ControlRequest request_for(const char* name, const Selection& selection, std::optional<std::string> config = {}) {
  return {name, selection.pids, selection.job, std::min(selection.limit, limits::kProcesses), std::move(config)};
}

}  // namespace

std::string usual_socket_path() {
  const std::string_view own_folder = environment("XDG_RUNTIME_DIR");
  return geteuid() == 0 || own_folder.empty() ? kSystemSocket : fmt::format("{}/rackgauge.sock", own_folder);
}

Client::Client(std::string path) : path_(std::move(path)) {
  if (path_.empty()) path_ = access(usual_socket_path().c_str(), F_OK) == 0 ? usual_socket_path() : kSystemSocket;
}

std::vector<Process> Client::processes(const Selection& selection) const {
  return expected(Call(path_, request_for("processes", selection)).reply().processes);
}

Triggered Client::trace(const Selection& selection, const std::string& config) const {
  const ControlReply reply = Call(path_, request_for("trace", selection, config)).reply();
  return {expected(reply.matched), expected(reply.started)};
}

void Client::withdraw(const std::vector<std::string>& trace_ids) const {
  try {
    Call(path_, {.fn = "withdraw", .trace_ids = trace_ids}).reply();
  } catch (const Error&) {
    // Either the request was sent, or the agent has gone, and its traces with it.
  }
}

void Client::history(TimeSpan span, const std::vector<std::string>& sources, const Sink& sink) const {
  Call call(
      path_,
      {.fn = "history", .from_unix_ns = std::max<Nanos>(span.first, 0), .to_unix_ns = span.last, .sources = sources});
  call.reply();
  size_t lines = 0;
  for (std::string line = call.line(); line != "\n"; line = call.line(), ++lines) sink(line);
  if (lines == 0 && !sources.empty()) {
    throw Error(fmt::format("the agent has no sample of {} {}", fmt::join(sources, " or "), span.text()),
                "'rackgauge agent --once' shows which sources are absent; also check the agent's --without, or ask for "
                "a longer time range");
  }
  if (lines == 0)
    throw Error("the agent has no sample " + span.text(),
                "ask for a later or longer time range, or give the agent more --history");
}

}  // namespace rackgauge::agent
