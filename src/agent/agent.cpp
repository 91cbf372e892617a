#include "agent/agent.h"

#include <csignal>
#include <filesystem>
#include <list>

#include "agent/outputs/otlp.h"
#include "agent/outputs/prometheus.h"
#include "agent/outputs/recording.h"
#include "agent/serving/calls.h"
#include "agent/serving/http_server.h"
#include "agent/state_log.h"
#include "agent/traces/kineto_socket.h"
#include "base/safe_text.h"
#include "base/socket.h"
#include "base/units.h"
#include "base/version.h"
#include "base/wait.h"
#include "cpu/count/hangup.h"

namespace rackgauge::agent {
namespace {

using sources::Kind;

constexpr Nanos kWaitForFirstSamples = 500 * kMillisecond;
constexpr uint64_t kLeastHistory = 512 * kKiB;
constexpr uint64_t kHistoryPerSeries = kKiB;
// As often as Kineto polls.
constexpr Nanos kKinetoRetryPause = 5 * kSecond;
constexpr Nanos kOncePeriod = 150 * kMillisecond;
constexpr Nanos kOncePatience = 10 * kSecond;

std::string address_of(const std::vector<Fd>& listeners) {
  return Address::local_end_of(listeners.front().get()).to_string();
}

class Agent {
 public:
  Agent(const Plan& plan, const Log& log)
      : plan_(plan), log_(log), host_(HostInfo::read(plan.settings.files)), own_(plan.settings.files) {
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
      if (signal == SIGHUP && cpu::ignores_hangup()) continue;
      signals_
          .emplace_back(loop_, signal, EV_SIGNAL,
                        [this, signal] {
                          signal_ = signal;
                          event_base_loopbreak(loop_.get());
                        })
          .start();
    }
    log(fmt::format("rackgauge {} on {}", kVersionText, terminal_text(host_.name)));
    open_outlets();
    attempt(plan.metrics.is_required, [&] { open_metrics(); });
    attempt(plan.socket.is_required, [&] { open_control(); });
    open_kineto();
    open_dynolog();
    start_sampling();
  }

  int run() {
    if (caught_signal() != 0) return caught_signal();
    event_base_dispatch(loop_.get());
    return signal_;
  }

 private:
  void attempt(bool is_required, const std::function<void()>& open) const {
    try {
      open();
    } catch (const Error& error) {
      if (is_required) throw;
      log_(fmt::format("warning: {}; {}", error.what(), error.hint()));
    }
  }

  void open_outlets() {
    for (const auto& [label, name] : plan_.recordings) {
      outlets_.emplace_back(label, plan_.queue_rounds, record_to(name, host_, plan_.dynolog_keys), log_);
      log_("output: JSON lines to " + (name == "-" ? "standard output" : terminal_text(name)));
    }
    if (plan_.otlp_url.empty()) return;
    outlets_.emplace_back("otlp", plan_.queue_rounds, export_to(plan_.otlp_url, plan_.otlp_headers, host_), log_);
    // Without what may be a password.
    const size_t at = plan_.otlp_url.rfind('@');
    log_("output: OTLP to " + terminal_text(at == std::string::npos ? plan_.otlp_url : plan_.otlp_url.substr(at + 1)));
  }

  void open_metrics() {
    http_listeners_ = listen_on_all(plan_.metrics.value, "--listen");
    if (http_listeners_.empty()) return;
    http_.emplace(loop_, http_listeners_, [this](std::string& text) { write_metrics(text); });
    log_(fmt::format("output: listening on http://{}/metrics", address_of(http_listeners_)));
  }

  void open_control() {
    const std::filesystem::path path = plan_.socket.value;
    if (path.empty()) return;
    std::error_code ignored;
    if (!plan_.socket.is_required) std::filesystem::create_directory(path.parent_path(), ignored);
    try {
      control_socket_.emplace(path, SOCK_STREAM);
    } catch (const Error& error) {
      throw Error(error.what(), error.hint() + ", with --socket, which 'trace pytorch' and 'history' need",
                  error.kind());
    }
    control_.emplace(loop_, std::span(&control_socket_->fd(), 1), control_calls(processes_, history_, host_));
    log_("control: " + terminal_text(path.string()));
  }

  void open_kineto() {
    if (!plan_.kineto) return;
    if (!plan_.kineto_folder.empty()) open_kineto_folder();
    attempt(false, [&] {
      kineto_.emplace_back(loop_, "", processes_, log_);
      log_("pytorch: jobs with KINETO_USE_DAEMON=1");
    });
  }

  // Any user can leave a file of the socket's name in that folder, so that must not stop the telemetry.
  void open_kineto_folder() {
    try {
      kineto_.emplace_back(loop_, plan_.kineto_folder, processes_, log_);
      log_("pytorch: jobs with KINETO_USE_DAEMON=1 KINETO_IPC_SOCKET_DIR=" + terminal_text(plan_.kineto_folder));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUsage) throw;
      if (!kineto_retry_) {
        log_(fmt::format(
            "warning: {}; jobs that use that folder cannot be traced until it is writable and has no such file",
            error.what()));
        kineto_retry_.emplace(loop_, -1, 0, [this] { open_kineto_folder(); });
      }
      kineto_retry_->start(kKinetoRetryPause);
    }
  }

  void open_dynolog() {
    dynolog_listeners_ = listen_on_all(plan_.dynolog, "--dyno-port");
    if (dynolog_listeners_.empty()) return;
    dynolog_.emplace(loop_, dynolog_listeners_, dynolog_calls(processes_, plan_.settings));
    log_(
        fmt::format("warning: dynolog's RPC on {} has no authentication; whoever reaches it can make any user's "
                    "PyTorch job write a trace",
                    address_of(dynolog_listeners_)));
  }

  void start_sampling() {
    sampler_.emplace(plan_.schedule, plan_.settings, [this](const Round& round) { take(round); });
    sampler_->await_samples(1, kWaitForFirstSamples);
    const Round first = sampler_->latest();
    size_t series = 0;
    for (const auto& sample : first) series += sample->values.size();
    const uint64_t bytes = plan_.history_bytes.value_or(std::max(kLeastHistory, kHistoryPerSeries * series));
    history_.reserve(control_ ? bytes : 0);
    history_.add(first);
    log_(fmt::format("ready, with {} series", series));
  }

  void take(const Round& round) {
    for (const auto& sample : round) {
      if (states_.is_news(*sample)) log_("source " + describe(*sample));
    }
    history_.add(round);
    for (Outlet& outlet : outlets_) outlet.add(round);
  }

  void write_metrics(std::string& text) {
    const Round latest = sampler_->latest();
    for (const auto& sample : latest) append_prometheus(*sample, text);
    add_health(latest, own_);
    for (const Outlet& outlet : outlets_) {
      const Outlet::Counts counts = outlet.counts();
      const std::initializer_list<sources::Label> output = {{"output", outlet.name()}};
      own_.add({"rackgauge_output_sent_total", Kind::kCounter, "Rounds of samples that went out"}, output, counts.sent);
      own_.add({"rackgauge_output_dropped_total", Kind::kCounter, "Rounds that were lost"}, output, counts.dropped);
      own_.add({"rackgauge_output_queued", Kind::kGauge, "Rounds that wait"}, output, counts.queued);
    }
    append_prometheus(own_.finish(), text);
  }

  const Plan& plan_;
  const Log& log_;
  HostInfo host_;
  sources::Reading own_;
  Loop loop_{made(event_base_new())};
  std::list<Watch> signals_;
  int signal_ = 0;
  ProcessTable processes_;
  History history_;
  std::list<Outlet> outlets_;
  std::vector<Fd> http_listeners_;
  std::optional<HttpServer> http_;
  std::optional<BoundSocket> control_socket_;
  std::optional<CallServer> control_;
  std::list<KinetoSocket> kineto_;
  std::optional<Watch> kineto_retry_;
  std::vector<Fd> dynolog_listeners_;
  std::optional<CallServer> dynolog_;
  StateLog states_;
  std::optional<Sampler> sampler_;  // Last, so that it stops first.
};

}  // namespace

int run_agent(const Plan& plan, const Log& log) { return Agent(plan, log).run(); }

std::array<Round, 2> sample_once(const Plan& plan) {
  std::vector<Scheduled> schedule = plan.schedule;
  for (Scheduled& scheduled : schedule) scheduled.period = kOncePeriod;
  const Sampler sampler(schedule, plan.settings, [](const Round&) {});
  sampler.await_samples(1, kOncePatience);
  Round first = sampler.latest();
  sampler.await_samples(2, kOncePatience);
  return {std::move(first), sampler.latest()};
}

}  // namespace rackgauge::agent
