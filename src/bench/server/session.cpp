#include "bench/server/session.h"

#include "base/crypto.h"
#include "base/json/codec.h"
#include "bench/control/auth.h"
#include "bench/control/local_proof.h"
#include "bench/numa_site.h"
#include "bench/path/probe_server.h"
#include "bench/plan_options.h"

namespace rackgauge {
namespace {

// Escaping may double a blob's length, and its frame must stay within limits::kMaxControlMessage.
constexpr size_t kBlobBytes = 60 * kKiB;

CpuRequest cpus_for_client(const std::optional<CpuRequest>& offered, const Workload& workload) {
  if (!offered) return {};
  if (offered->cpus.empty()) throw Error("the client offers no CPU");
  return {.workers = workload.client_workers(),
          .cpus = offered->cpus,
          .exact = offered->exact,
          .numa_node = offered->numa_node};
}

CpuRequest cpus_for_server(const ServerResources& server, const Workload& workload, const NumaSite& site) {
  const CpuList& given = server.options.cpus;
  return {.workers = workload.server_workers(),
          .cpus = given.empty() ? server.machine.topology.available() : given,
          .numa_node = site.node_for_workers()};
}

StepSchedule checked_schedule(const control::BeginStep& step, const Workload& workload) {
  StepSchedule schedule = step.schedule.value_or(StepSchedule());
  const double rate = schedule.load.pacing ? schedule.load.pacing->rate : 1;
  const bool rate_is_sound = rate >= limits::kMinRate && rate <= limits::kMaxRate;
  if (!step.schedule || !rate_is_sound || schedule.load.duration > kNever || schedule.turns < 1 ||
      std::max({schedule.warmup, schedule.cooldown, schedule.earliest_start / 2}) > limits::kMaxDuration ||
      step.params.signal_every < 1 || step.params.signal_every > workload.depth) {
    throw Error("the load that the client asks for is out of range");
  }
  schedule.load.depth = workload.depth;
  schedule.load.wait = workload.wait;
  schedule.load.timeout = workload.timeout;
  return schedule;
}

LinkSpec server_link_spec(const Workload& workload, const std::string& client_device, const SystemFiles& files) {
  LinkSpec spec = workload.link_spec();
  spec.options = spec.options.for_peer();
  spec.device = spec.options.text("peer-device");
  spec.preferred_device = client_device;
  spec.files = files;
  return spec;
}

}  // namespace

MemoryBudget::Share::Share(MemoryBudget& budget, const Workload& workload)
    : budget_(budget), bytes_(workload.server_memory()) {
  const uint64_t used = budget_.used_.fetch_add(bytes_);
  if (used + bytes_ <= budget_.total_) return;
  budget_.used_ -= bytes_;
  throw Error(fmt::format("the run needs {} MiB on the server, whose limit is {} MiB, with {} MiB in use",
                          bytes_ / kMiB, budget_.total_ / kMiB, used / kMiB),
              "use fewer threads or smaller messages, or wait for other clients to finish");
}

// What a run holds of the server.
struct Session::Run {
  Workload workload;
  MemoryBudget::Share memory;
  CpuLedger::Lease cpus;
};

Session::Session(ServerResources& server, PendingConnection client, control::Welcome welcome, std::string run_key)
    : server_(server),
      address_(client.address),
      welcome_(std::move(welcome)),
      run_key_(std::move(run_key)),
      channel_(std::move(client.socket), server.options.timeout) {
  try {
    thread_ = std::thread([this] { work(); });
  } catch (const std::system_error& error) {
    channel_.report(as_error(error));
    throw as_error(error);
  }
}

void Session::work() {
  std::optional<Error> failure;
  try {
    serve_run();
    server_.hooks.log(fmt::format("{}: finished", address_));
  } catch (const std::exception& exception) {
    Error error = as_error(exception);
    if (caught_signal() != 0) error = Error("the server was told to stop", "start it again");
    channel_.report(error);
    server_.hooks.log(fmt::format("{}: failed during {}: {}", address_, phase_, error.what()));
    failure = Error(fmt::format("the run with client {} failed during {}: {}", address_, phase_, error.what()),
                    error.hint(), error.kind() == ErrorKind::kInterrupted ? error.kind() : ErrorKind::kFailed);
  }
  refuse_more_streams();
  inbound_ = {};
  outbound_ = {};
  const Fd closing = std::move(channel_).release_socket();
  over_ = true;
  server_.hooks.run_ended(failure);
}

void Session::serve_run() {
  channel_.send(welcome_);
  const std::optional<control::Configure> asked = answer_probes(channel_, server_.machine.files);
  if (!asked) return server_.hooks.log(fmt::format("{}: probed the path", address_));
  const control::Configure& request = *asked;
  tells_names_ = may_learn_names(request);
  const Workload workload = workload_from(request.workload);
  LinkSpec spec = server_link_spec(workload, request.device, server_.machine.files);
  server_.hooks.admit(workload, request.test, spec);
  const NumaSite site(*workload.transport, spec, local_address(), server_.options.numa);
  spec.numa_node = site.node_for_memory();
  const Run run{workload,
                {server_.memory, workload},
                {server_.cpus, cpus_for_client(request.cpus, workload), cpus_for_server(server_, workload, site)}};
  const CpuList& cpus = run.cpus.placement().server;
  server_.hooks.log(fmt::format("{}: {} over {}, {}{}", address_, name_of(kOps, workload.op), workload.transport->name,
                                counted(workload.threads, "thread"),
                                cpus.empty() ? "" : ", on CPU " + format_cpu_list(cpus)));
  // Between steps the client may be busy with its results. It holds no CPU here, so the longer timeout applies.
  const Nanos idle_timeout = std::max(workload.timeout, server_.options.timeout);
  channel_.set_timeout(idle_timeout);
  channel_.send(control::Configured{run.cpus.placement()});

  const auto first_offering = cpus.begin() + (workload.client_offers() ? workload.responders() : 0);
  inbound_.cpus.assign(cpus.begin(), first_offering);
  outbound_.cpus.assign(first_offering, cpus.end());
  if (workload.client_offers()) inbound_.connect(server_.machine, workload, spec, Role::kResponder, this);
  if (workload.server_offers()) outbound_.connect(server_.machine, workload, spec, Role::kInitiator, this);
  refuse_more_streams();
  server_.hooks.connected((workload.client_offers() ? inbound_ : outbound_).connections.front()->facts());

  std::optional<StepWorkers> workers;
  for (unsigned steps = 0;;) {
    channel_.set_timeout(idle_timeout + kSecond);
    std::optional<control::Message> message = channel_.listen(Deadline::after(idle_timeout));
    if (!message) {
      throw Error(
          fmt::format("the client began no step for {}", format_time(idle_timeout)),
          "the client may be frozen, or waiting for its output to be read; otherwise raise " + flag("--timeout"));
    }
    if (std::holds_alternative<control::Goodbye>(*message)) return;
    if (const auto* note = std::get_if<control::Note>(&*message)) {
      server_.hooks.note_received(note->text);
      continue;
    }
    if (std::holds_alternative<control::Blob>(*message) && steps == 0) {
      channel_.send(control::Blob{to_json(site.report(inbound_, outbound_))});
      continue;
    }
    if (std::holds_alternative<control::Time>(*message)) {
      channel_.send(control::Time{monotonic_ns()});
      continue;
    }
    if (const auto* query = std::get_if<control::GetStats>(&*message); query != nullptr && workers) {
      report_stats(*workers, query->window);
      workers.reset();
      continue;
    }
    phase_ = fmt::format("step {}", ++steps);
    if (steps == 1) {
      server_.hooks.before_first_step(workload.timeout / 8, [&] { channel_.send(control::Status{.holding = true}); });
    }
    serve_step(run, control::Channel::as<control::BeginStep>(std::move(*message)), workers);
  }
}

void Session::serve_step(const Run& run, const control::BeginStep& step, std::optional<StepWorkers>& place) {
  run.workload.check_size(step.params.size);
  if (step.observe_after > limits::kMaxDuration) throw Error("the client's warm-up is out of range");
  std::optional<Observing> observing;
  if (step.observe_after) observing = {*step.observe_after, run.cpus.placement().client};
  StepWorkers& workers = place.emplace(server_.machine, run.workload, inbound_, outbound_, step.params,
                                       run.cpus.oversubscribed(), observing);
  const bool generates = run.workload.server_offers();
  const StepSchedule schedule = generates ? checked_schedule(step, run.workload) : StepSchedule();
  channel_.set_timeout(run.workload.timeout);
  const control::Status status{.oversubscribed = run.cpus.oversubscribed(), .generating = generates};
  channel_.send(status);
  if (generates) workers.generate(outbound_, schedule);
  attend_step(run, workers, status);
  if (workers.is_generating()) throw control::Channel::out_of_turn();
  if (const std::optional<Error> fault = workers.first_fault()) throw Error(*fault);
  workers.stop_observing();
  const std::optional<uint64_t> served = workers.stop_answering();
  const std::optional<Measurement> measurement = workers.finish_load();
  const std::string text = measurement ? control::encode_measurement(*measurement) : "";
  channel_.send(control::StepEnded{served, text.size()});
  send_in_blobs(text);
}

// Returns when the client ends the step. `told` is what it has last heard.
void Session::attend_step(const Run& run, StepWorkers& workers, control::Status told) {
  constexpr Nanos kBetweenLooks = 250 * kMillisecond;
  while (true) {
    const int wake_fd = workers.wake_fd();
    const Nanos longest = told.generating == workers.is_generating() ? kBetweenLooks : 0;
    std::optional<control::Message> message = channel_.listen(Deadline::after(longest), wake_fd);
    if (const std::optional<Error> fault = workers.first_fault()) channel_.throw_first_cause(*fault);
    if (message && std::holds_alternative<control::EndStep>(*message)) return;
    if (message) control::Channel::as<control::Ping>(*message);
    server_.hooks.during_step();
    std::optional<Generators>& generators = workers.generators();
    if (generators) generators->collect();
    control::Status status{.oversubscribed = run.cpus.oversubscribed(), .generating = workers.is_generating()};
    workers.set_oversubscribed(status.oversubscribed);
    if (!message && status.oversubscribed == told.oversubscribed && status.generating == told.generating) continue;
    if (generators) status.progress = generators->take_progress();
    channel_.send(told = std::move(status));
  }
}

void Session::report_stats(StepWorkers& workers, const Window& window) {
  if (window.start > kNever || window.length > 2 * limits::kMaxDuration ||
      window.intervals > IntervalSeries::kMaxIntervals ||
      window.interval > window.length / static_cast<Nanos>(std::max<uint64_t>(window.intervals, 2) - 1))
    throw Error("the client's window is out of range");
  control::EndStats stats = workers.stats(window);
  if (stats.culprits && !tells_names_) stats.culprits->withhold_names();
  const std::string text = control::encode_stats(stats);
  channel_.send(control::StatsReply{text.size()});
  send_in_blobs(text);
}

// A server with a token admits only clients that have proved it.
bool Session::may_learn_names(const control::Configure& request) const {
  if (!server_.options.token.empty()) return true;
  const std::optional<Address> ours = local_address();
  if (!ours || !request.local_thread) return false;
  const Address theirs = Address::remote_end_of(channel_.socket().get());
  return (theirs.is_loopback() || theirs.host() == ours->host()) &&
         control::could_list_processes(SystemFiles(), *request.local_thread, run());
}

void Session::send_in_blobs(std::string_view text) {
  while (!text.empty()) {
    size_t length = std::min(text.size(), kBlobBytes);
    // Each blob must be valid UTF-8, so none may start with a continuation byte.
    while (length < text.size() && (text[length] & 0xC0) == 0x80) --length;
    channel_.send(control::Blob{std::string(text.substr(0, length))});
    text.remove_prefix(length);
  }
}

// The client sends its blob once join() has answered it, so by then the stream is here.
Fd Session::open_stream(const SocketSettings& /*settings*/) {
  channel_.expect<control::Blob>();
  Fd stream;
  {
    const std::scoped_lock lock(stream_mutex_);
    stream = std::move(joined_stream_);
  }
  if (!stream.valid()) throw Error("the client's data connection did not arrive");
  channel_.send(control::Blob{});
  return stream;
}

void Session::join(PendingConnection& pending, const control::Join& join) {
  const std::scoped_lock lock(stream_mutex_);
  if (!secrets_equal(join.proof, control::join_proof(run_key_, pending.nonce)) || !expects_streams_ ||
      joined_stream_.valid()) {
    throw Error("this data connection does not belong to a run that is being set up");
  }
  if (control::send_if_possible(pending.socket, control::Status{})) {
    joined_stream_ = std::move(pending.socket);
  }
}

void Session::refuse_more_streams() {
  const std::scoped_lock lock(stream_mutex_);
  expects_streams_ = false;
  joined_stream_ = Fd();
}

}  // namespace rackgauge
