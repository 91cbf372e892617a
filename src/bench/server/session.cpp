#include "bench/server/session.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/units.h"
#include "base/wait.h"
#include "bench/control/auth.h"
#include "bench/control/measurement_text.h"
#include "bench/limits.h"

namespace rackgauge {
namespace {

// Escaping may double it.
constexpr size_t kBlobBytes = 60 * kKiB;
constexpr Nanos kLongestHold = kHour;

CpuRequest client_wish(const control::Configure& request) {
  if (!request.cpus) return {};
  if (request.cpus->cpus.empty()) throw Error("the client offers no CPU");
  return {.workers = request.workload.client_workers(), .cpus = request.cpus->cpus, .exact = request.cpus->exact};
}

CpuRequest server_wish(const ServerResources& server, const Workload& workload) {
  const CpuList& given = server.options.cpus;
  return {.workers = workload.server_workers(), .cpus = given.empty() ? server.machine.topology.available() : given};
}

Workload checked(Workload workload) {
  if (workload.transport == nullptr) throw Error("the client names no transport");
  workload.check();
  if (workload.completion_source() == CompletionSource::kNowhere) throw Error("that transport has no server side");
  return workload;
}

StepSchedule checked(const control::BeginStep& step, const Workload& workload) {
  StepSchedule offer = step.offer.value_or(StepSchedule());
  const double rate = offer.load.pacing ? offer.load.pacing->rate : 1;
  const bool rate_is_sound = rate >= limits::kMinRate && rate <= limits::kMaxRate;
  if (!step.offer || !rate_is_sound || offer.load.duration > kNever ||
      std::max({offer.warmup, offer.cooldown, offer.earliest_start / 2}) > limits::kMaxDuration ||
      step.traffic.signal_every < 1 || step.traffic.signal_every > workload.depth) {
    throw Error("the load that the client asks for is out of range");
  }
  offer.load.depth = workload.depth;
  offer.load.wait = workload.wait;
  offer.load.timeout = workload.timeout;
  return offer;
}

LinkSpec spec_for(const ServerResources& server, const control::Configure& request) {
  LinkSpec spec = request.workload.link_spec();
  spec.options = spec.options.for_peer();
  spec.device = spec.options.text("peer-device");
  spec.preferred_device = request.device;
  spec.files = server.machine.files;
  if (const std::optional<SingleTest>& own = server.options.single_test) {
    spec.options.adopt_own_end(own->tuning);
    if (!own->device.empty()) spec.device = own->device;
  }
  return spec;
}

}  // namespace

// What a run holds of the server.
struct Session::Run {
  Run(ServerResources& server, const control::Configure& request)
      : workload(checked(request.workload)),
        memory(server.memory, workload),
        cpus(server.cpus, client_wish(request), server_wish(server, workload)) {}

  bool oversubscribed() const { return cpus.oversubscribed(); }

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
  try {
    serve_run();
    server_.options.log(fmt::format("{}: finished", address_));
  } catch (const std::exception& exception) {
    Error error = as_error(exception);
    if (caught_signal() != 0) error = Error("the server was told to stop", "start it again");
    channel_.report(error);
    server_.options.log(fmt::format("{}: failed during {}: {}", address_, phase_, error.what()));
    failure_ = Error(fmt::format("the run with client {} failed during {}: {}", address_, phase_, error.what()),
                     error.hint(), error.kind() == ErrorKind::kInterrupted ? error.kind() : ErrorKind::kFailed);
  }
  refuse_more_streams();
  inbound_ = {};
  outbound_ = {};
  const Fd closing = std::move(channel_).release_socket();
  over_ = true;
  const std::optional<SingleTest>& test = server_.options.single_test;
  if (test && (failure_ || ++server_.finished == test->clients)) server_.news.set();
}

void Session::serve_run() {
  channel_.send(welcome_);
  const auto request = channel_.expect<control::Configure>();
  const std::optional<SingleTest>& test = server_.options.single_test;
  if (test) {
    checked(request.workload);
    test->admit(request);
  }
  const Run run(server_, request);
  const Workload& workload = run.workload;
  const CpuList& cpus = run.cpus.placement().server;
  server_.options.log(fmt::format("{}: {} over {}, {}{}", address_, name_of(kOps, workload.op),
                                  workload.transport->name, counted(workload.threads, "thread"),
                                  cpus.empty() ? "" : ", on CPU " + format_cpu_list(cpus)));
  // Outside a step the client may be busy with its results, and holds no CPU here.
  const Nanos patience = std::max(workload.timeout, server_.options.timeout);
  channel_.set_timeout(patience);
  channel_.send(control::Configured{run.cpus.placement()});

  connect(run, request);
  refuse_more_streams();
  if (test) test->connected(inbound_.connections.front()->facts());

  std::optional<StepWorkers> workers;
  for (unsigned steps = 0;;) {
    channel_.set_timeout(patience + kSecond);
    std::optional<control::Message> message = channel_.listen(Deadline::after(patience));
    if (!message) {
      throw Error(fmt::format("the client began no step for {}", format_time(patience)),
                  "it may be frozen, or waiting for something to read its output; else raise --timeout");
    }
    if (std::holds_alternative<control::Goodbye>(*message)) return;
    if (const auto* note = std::get_if<control::Note>(&*message)) {
      if (test) test->show(note->text);
      continue;
    }
    if (std::holds_alternative<control::Time>(*message)) {
      channel_.send(control::Time{monotonic_ns()});
      continue;
    }
    if (const auto* review = std::get_if<control::GetStats>(&*message); review != nullptr && workers) {
      review_step(*workers, review->window);
      workers.reset();
      continue;
    }
    phase_ = fmt::format("step {}", ++steps);
    if (steps == 1) hold_for_other_clients(run);
    serve_step(run, control::Channel::as<control::BeginStep>(std::move(*message)), workers);
  }
}

void Session::connect(const Run& run, const control::Configure& request) {
  const CpuList& cpus = run.cpus.placement().server;
  inbound_.cpus.assign(cpus.begin(), cpus.begin() + run.workload.responders());
  outbound_.cpus.assign(cpus.begin() + run.workload.responders(), cpus.end());
  const LinkSpec spec = spec_for(server_, request);
  inbound_.connect(server_.machine, run.workload, spec, Role::kResponder, this);
  if (run.workload.bidirectional) outbound_.connect(server_.machine, run.workload, spec, Role::kInitiator, this);
}

void Session::hold_for_other_clients(const Run& run) {
  server_.client_barrier.arrive();
  const Deadline deadline = Deadline::after(kLongestHold);
  while (!server_.client_barrier.wait(std::min(run.workload.timeout / 8, 100 * kMillisecond))) {
    if (deadline.expired())
      throw Error("the other clients did not come within an hour", "start as many as the server expects");
    check_not_stopping();
    channel_.send(control::Status{.holding = true});
    wait_until(Deadline::after(0));
  }
}

void Session::check_not_stopping() const {
  if (server_.stopping) throw Error("another client of this test failed", "see what the server printed");
}

void Session::serve_step(const Run& run, const control::BeginStep& step, std::optional<StepWorkers>& place) {
  run.workload.check_size(step.traffic.size);
  if (step.observe_after > limits::kMaxDuration) throw Error("the client's warm-up is out of range");
  StepWorkers& workers = place.emplace(server_.machine, run.workload, inbound_, outbound_, step.traffic.size,
                                       run.oversubscribed(), step.observe_after);
  const bool generates = run.workload.bidirectional;
  const StepSchedule offer = generates ? checked(step, run.workload) : StepSchedule();
  channel_.set_timeout(run.workload.timeout);
  channel_.send(control::Status{.oversubscribed = run.oversubscribed(), .generating = generates});
  if (generates) workers.generate(outbound_, step.traffic, offer);

  while (true) {
    std::optional<control::Message> message = channel_.listen(Deadline::after(kNever), workers.news_fd());
    if (const std::optional<Error> fault = workers.first_fault()) channel_.throw_first_cause(*fault);
    if (!message) continue;
    if (std::holds_alternative<control::EndStep>(*message)) break;
    control::Channel::as<control::Ping>(std::move(*message));
    check_not_stopping();
    if (generates) workers.generators()->collect();
    workers.set_oversubscribed(run.oversubscribed());
    channel_.send(control::Status{.oversubscribed = run.oversubscribed(), .generating = workers.is_generating()});
  }
  report_step(workers);
}

void Session::report_step(StepWorkers& workers) {
  if (workers.is_generating()) throw control::Channel::out_of_turn();
  if (const std::optional<Error> fault = workers.first_fault()) throw Error(*fault);
  workers.stop_observing();
  const std::optional<uint64_t> served = workers.stop_answering();
  const std::string text = workers.generators() ? control::to_text(*workers.generators()->finish()) : "";
  channel_.send(control::StepEnded{served, text.size()});
  send_in_blobs(text);
}

void Session::review_step(StepWorkers& workers, const Window& window) {
  if (window.start > kNever || window.length > 2 * limits::kMaxDuration ||
      window.intervals > IntervalSeries::kMaxIntervals ||
      window.interval > window.length / static_cast<Nanos>(std::max<uint64_t>(window.intervals, 2) - 1))
    throw Error("the client's window is out of range");
  const std::string text = workers.review(window).to_text();
  channel_.send(control::StatsReply{text.size()});
  send_in_blobs(text);
}

void Session::send_in_blobs(const std::string& text) {
  for (size_t sent = 0; sent < text.size(); sent += kBlobBytes)
    channel_.send(control::Blob{text.substr(sent, kBlobBytes)});
}

std::string Session::exchange(std::string_view blob) {
  channel_.send(control::Blob{std::string(blob)});
  return channel_.expect<control::Blob>().text;
}

// The client sends its blob once join() has answered it, so by then the stream is here.
Fd Session::open_stream() {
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
