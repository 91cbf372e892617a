#include "agent/agent.h"

#include <mutex>

#include "agent/health.h"
#include "agent/limits.h"
#include "agent/outputs/exporter.h"
#include "agent/outputs/json_line.h"
#include "agent/outputs/prometheus.h"
#include "agent/serving/calls.h"
#include "agent/serving/http_server.h"
#include "agent/start_up_pages.h"
#include "agent/state_log.h"
#include "agent/traces/kineto_socket.h"
#include "base/json/codec.h"
#include "base/safe_text.h"
#include "base/socket.h"
#include "base/version.h"

namespace rackgauge::agent {
namespace {

constexpr uint16_t kMetricsPort = 18610;
constexpr Nanos kWaitForFirstSamples = 500 * kMillisecond;
constexpr uint64_t kLeastHistory = 512 * kKiB;
constexpr uint64_t kHistoryPerSeries = kKiB;
// The pause equals Kineto's polling interval.
constexpr Nanos kKinetoRetryPause = 5 * kSecond;
constexpr Nanos kOncePeriod = 150 * kMillisecond;
constexpr Nanos kOnceTimeout = 10 * kSecond;

std::string local_address(const std::vector<Fd>& listeners) {
  return Address::local_end_of(listeners.front().get()).to_string();
}

std::vector<Scheduled> make_schedule(const Plan& plan) {
  std::vector<Scheduled> schedule;
  for (const sources::SourceInfo& source : sources::all_sources()) {
    if (!plan.only.empty() && std::ranges::count(plan.only, &source) == 0) continue;
    if (std::ranges::count(plan.without, &source) > 0) continue;
    const auto chosen = std::ranges::find(plan.periods, &source, &Scheduled::source);
    // A slow source's period is a multiple of the interval, so that it needs no wake-up of its own.
    const Nanos usual = plan.interval * std::max<Nanos>(1, (source.least_period + plan.interval - 1) / plan.interval);
    schedule.push_back({&source, chosen == plan.periods.end() ? usual : chosen->period,
                        source.longest_read == nullptr ? 0 : source.longest_read(plan.settings)});
  }
  if (schedule.empty()) throw usage_error("no source is left to read", "name fewer sources in --without");
  return schedule;
}

// None if the host is empty.
std::vector<Fd> listen_at(const HostAndPort& where, uint16_t usual_port, std::string_view option) {
  if (where.host.empty()) return {};
  const auto resolve = [&](const std::string& host) {
    return Address::resolve(host, where.port.value_or(usual_port), Deadline::after(limits::kTimeout));
  };
  if (where.host != "localhost") return listen_on_all(resolve(where.host), option);
  return listen_on_all(std::array{resolve("127.0.0.1").front(), resolve("::1").front()}, option);
}

// Neither file need exist yet.
bool is_same_output(const std::string& one, const std::string& other) {
  namespace fs = std::filesystem;
  if (one == "-" || other == "-") return one == other;
  std::error_code error;
  const auto resolved = [&](const std::string& name) { return fs::weakly_canonical(fs::absolute(name, error), error); };
  return one == other || fs::equivalent(one, other, error) || (resolved(one) == resolved(other) && !error);
}

class Agent {
 public:
  Agent(const Plan& plan, Observer& observer)
      : plan_(plan),
        schedule_(make_schedule(plan)),
        log_([&observer](const std::string& line) { observer.log(fmt::format("{} {}", format_utc(unix_ns()), line)); }),
        host_(HostInfo::read(plan.settings.files)) {
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
      if (signal != SIGHUP || !ignores_hangup())
        stoppers_.emplace_back(loop_, signal, EV_SIGNAL, [this, signal] { stop(signal != SIGTERM); }).start();
    }
    stoppers_.emplace_back(loop_, reader_left_->fd(), EV_READ, [this] { stop(false); }).start();
    log_(fmt::format("rackgauge {} on {}", kVersionText, terminal_text(host_.name)));
    open_exporters();
    attempt(plan.listen_is_required, [&] { open_metrics(); });
    attempt(plan.socket_is_required, [&] { open_control(); });
    open_kineto();
    open_dynolog();
    start_sampling();
  }

  bool run() {
    if (caught_signal() != 0) return caught_signal() != SIGTERM;
    event_base_dispatch(loop_.get());
    return is_interrupted_;
  }

 private:
  void stop(bool is_interrupted) {
    is_interrupted_ = is_interrupted;
    event_base_loopbreak(loop_.get());
  }

  void attempt(bool is_required, const std::function<void()>& open) const {
    try {
      open();
    } catch (const Error& error) {
      if (is_required) throw;
      log_(fmt::format("warning: {}; {}", error.what(), error.hint()));
    }
  }

  // `label` names the output in /metrics and the log.
  void open_recording(const std::string& name, const char* label) {
    exporters_.emplace_back(name == "-" ? "stdout" : label, plan_.queue_length,
                            record_to(name, plan_.recording, host_, reader_left_, log_), log_);
    log_("output: JSON lines to " + (name == "-" ? "standard output" : terminal_text(name)));
  }

  void open_exporters() {
    // First, so that a wrong URL or certificate leaves no empty recording behind.
    const std::optional otlp = plan_.otlp.url.empty() ? std::nullopt : std::optional(export_to(plan_.otlp, host_));
    const std::string& record = plan_.recording.file;
    if (!record.empty()) open_recording(record, "record");
    if (!plan_.json_file.empty() && (record.empty() || !is_same_output(record, plan_.json_file)))
      open_recording(plan_.json_file, record.empty() || record == "-" ? "record" : "json");
    if (otlp) open_otlp(*otlp);
  }

  void open_otlp(const OtlpOutput& output) {
    otlp_ = &exporters_.emplace_back(std::string(kOtlpOutput), plan_.queue_length, output.send, log_);
    log_("output: OTLP to " + output.shown_url);
    otlp_timer_.emplace(loop_, -1, EV_PERSIST, [this] { send_otlp({}); }).start(otlp_health_.longest_silence());
  }

  void send_otlp(const SampleBatch& batch) {
    const std::scoped_lock lock(otlp_mutex_);
    if (const SampleBatch whole = otlp_health_.extend(batch, monotonic_ns()); !whole.empty()) otlp_->add(whole);
  }

  void open_metrics() {
    http_listeners_ = listen_at(plan_.listen, kMetricsPort, "--listen");
    if (http_listeners_.empty()) return;
    http_.emplace(loop_, http_listeners_, [this](std::string& text) { write_metrics(text); });
    log_(fmt::format("output: listening on http://{}/metrics", local_address(http_listeners_)));
  }

  void open_control() {
    const std::filesystem::path path = plan_.socket;
    if (path.empty()) return;
    std::error_code ignored;
    if (!plan_.socket_is_required) std::filesystem::create_directory(path.parent_path(), ignored);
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
      log_("pytorch: jobs with KINETO_USE_DAEMON=1 KINETO_IPC_SOCKET_DIR=" +
           terminal_text(plan_.kineto_folder.native()));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUsage) throw;
      if (!kineto_retry_) {
        log_(
            fmt::format("warning: {}; jobs that use that directory cannot be traced until the directory is writable "
                        "and that file is gone",
                        error.what()));
        kineto_retry_.emplace(loop_, -1, 0, [this] { open_kineto_folder(); });
      }
      kineto_retry_->start(kKinetoRetryPause);
    }
  }

  void open_dynolog() {
    if (plan_.dynolog_port) dynolog_listeners_ = listen_at(plan_.dynolog_listen, *plan_.dynolog_port, "--dyno-listen");
    if (dynolog_listeners_.empty()) return;
    dynolog_.emplace(loop_, dynolog_listeners_, dynolog_calls(processes_, plan_.settings));
    log_(
        fmt::format("warning: dynolog's RPC on {} has no authentication; anyone who can connect can make any user's "
                    "PyTorch job write a trace",
                    local_address(dynolog_listeners_)));
  }

  void start_sampling() {
    const StartUpPages start_up_pages;
    sampler_.emplace(schedule_, plan_.settings, [this](const SampleBatch& batch) { take(batch); });
    sampler_->await_samples(1, kWaitForFirstSamples);
    const SampleBatch first = sampler_->latest();
    size_t series = 0;
    for (const auto& sample : first) series += sample->values.size();
    const uint64_t bytes = plan_.history_bytes.value_or(std::max(kLeastHistory, kHistoryPerSeries * series));
    history_.reserve(control_ ? bytes : 0);
    history_.add(first);
    start_up_pages.release();
    log_(fmt::format("ready, with {} series", series));
  }

  void take(const SampleBatch& batch) {
    for (const auto& sample : batch) {
      if (states_.should_log(*sample)) log_("source " + describe(*sample));
    }
    history_.add(batch);
    for (Exporter& exporter : exporters_) &exporter == otlp_ ? send_otlp(batch) : exporter.add(batch);
  }

  void write_metrics(std::string& text) {
    const SampleBatch latest = sampler_->latest();
    for (const auto& sample : latest) append_prometheus(*sample, text);
    append_prometheus(health_.sample(latest, exporters_), text);
  }

  const Plan& plan_;
  std::vector<Scheduled> schedule_;
  Log log_;
  HostInfo host_;
  HealthSeries health_;
  Loop loop_{non_null(event_base_new())};
  std::shared_ptr<const Event> reader_left_ = std::make_shared<Event>();
  std::list<Watch> stoppers_;
  bool is_interrupted_ = false;
  ProcessTable processes_;
  History history_;
  std::list<Exporter> exporters_;
  Exporter* otlp_ = nullptr;
  std::mutex otlp_mutex_;  // The sampler's threads and the loop's timer both feed that exporter.
  HealthFeed otlp_health_{plan_.interval, exporters_};
  std::optional<Watch> otlp_timer_;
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

bool run_agent(const Plan& plan, Observer& observer) { return Agent(plan, observer).run(); }

void sample_once(const Plan& plan, AgentSample& result) {
  std::vector<Scheduled> schedule = make_schedule(plan);
  // A source that is slow by nature is read only once, after the others.
  const auto is_slow = [](const Scheduled& scheduled) { return scheduled.longest_read > 0; };
  std::vector<Scheduled> slow;
  std::ranges::copy_if(schedule, std::back_inserter(slow), is_slow);
  std::erase_if(schedule, is_slow);
  for (Scheduled& scheduled : schedule) scheduled.period = kOncePeriod;
  std::optional<Sampler> sampler(std::in_place, schedule, plan.settings, [](const SampleBatch&) {});
  DynologKeys keys;
  sampler->await_samples(1, kOnceTimeout);
  if (plan.recording.dynolog_keys) json_line(sampler->latest(), {}, &keys);
  sampler->await_samples(2, kOnceTimeout);
  SampleBatch batch = sampler->latest();
  sampler.reset();
  for (const Scheduled& scheduled : slow) {
    batch.push_back(std::make_shared<sources::Sample>(sources::Collector(*scheduled.source, plan.settings).collect()));
    stop_if_interrupted();
  }
  // dynolog's keys are made only as part of a line.
  if (plan.recording.dynolog_keys)
    result.dynolog_keys = from_json<AgentSample>(json_line(batch, {}, &keys)).dynolog_keys;
  result.host = HostInfo::read(plan.settings.files);
  for (const auto& sample : batch) {
    if (result.unix_ns == 0)
      std::tie(result.unix_ns, result.monotonic_ns) = std::pair(sample->unix_ns, sample->monotonic_ns);
    SourceSample& source = result.sources.emplace_back(
        SourceSample{std::string(sample->source), sample->state, sample->reason, sample->monotonic_ns,
                     sample->costs.errors, sample->costs.last_duration_ns});
    for (size_t index = 0; const sources::TimeSeries& series : sample->series())
      source.values.emplace_back(series.key, sample->values[index++]);
  }
}

}  // namespace rackgauge::agent
