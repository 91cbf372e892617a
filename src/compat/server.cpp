// A drop-in server has no token, so its own command line is all that bounds a client.
#include "bench/server/server.h"

#include <condition_variable>
#include <mutex>

#include "base/socket.h"
#include "base/wait.h"
#include "bench/plan_options.h"
#include "compat/cpu_util.h"
#include "compat/socket_bridge.h"
#include "compat/test.h"

namespace rackgauge::compat {
namespace {

// The largest that -a goes to, in all three tools.
constexpr uint64_t kLargestUnnamedSize = 8 * kMiB;
constexpr Nanos kWaitForFirstClient = 90 * kDay;
constexpr Nanos kWaitForOtherClients = kHour;

void check_same_test(const DropInPlan& server, const Workload& theirs, const std::string& test) {
  const Workload& ours = server.bench.workload;
  const bool same_test = (theirs.op == ours.op || (is_atomic(theirs.op) && is_atomic(ours.op))) &&
                         theirs.tuning.text("echo-by", "send") == ours.tuning.text("echo-by", "send") &&
                         (test.empty() || test == server.test);
  if (theirs.transport == ours.transport && same_test) return;
  throw Error(fmt::format("the server is for {} over {}, and the client asks for {} over {}", server.test,
                          ours.transport->name, test.empty() ? name_of(kOps, theirs.op) : test, theirs.transport->name),
              "run the same command at both ends");
}

uint64_t queue_count(const Workload& workload) { return workload.tuning.number("queues").value_or(1); }

std::string describe_resources(const Workload& workload) {
  return fmt::format("{} with {} for messages of up to {}{}, in {} of buffers", counted(workload.threads, "thread"),
                     counted(queue_count(workload), "queue"), format_size(workload.max_size),
                     workload.bidirectional ? " both ways" : "", format_size(workload.buffer_bytes()));
}

void check_resources(const DropInPlan& server, Workload asked) {
  Workload most = server.bench.workload;
  if (server.sizes_are_defaults && !is_atomic(most.op)) most.max_size = kLargestUnnamedSize;
  asked.tuning.adopt_own_end(most.tuning);
  if (asked.threads > most.threads || queue_count(asked) > queue_count(most) ||
      (asked.bidirectional && !most.bidirectional) || asked.buffer_bytes() > most.buffer_bytes()) {
    throw Error(fmt::format("the server's flags allow {}; the client asks for {}", describe_resources(most),
                            describe_resources(asked)),
                "give both ends the same size, queues, threads and direction");
  }
}

// Whether the client's flags differ from the server's in a way that shows in the figures.
bool shapes_load_differently(const DropInPlan& server, const Workload& theirs) {
  const Workload& ours = server.bench.workload;
  return ours.op != theirs.op || ours.threads != theirs.threads || ours.depth != theirs.depth ||
         ours.bidirectional != theirs.bidirectional ||
         ours.tuning.text("link-mode") != theirs.tuning.text("link-mode") ||
         (!server.sizes_are_defaults && ours.max_size != theirs.max_size);
}

// What the server has to say about the client's flags having replaced its own; empty if they are the same.
std::string replaced_flags_remark(const DropInPlan& server, const Workload& theirs) {
  const auto options_of = [](const Workload& workload) {
    return workload_options({.workload = workload, .sizes = {workload.max_size}});
  };
  OptionValues ours = options_of(server.bench.workload);
  OptionValues clients = options_of(theirs);
  std::vector<std::string> replaced;
  for (const std::string& option : server.shared_options) {
    if (ours[option] != clients[option]) replaced.push_back(flag(option));
  }
  const char* const why = "the client's flags differ from this end's, and the client's flags set the load";
  if (!replaced.empty()) return unapplied_notice(fmt::to_string(fmt::join(replaced, ", ")), why);
  return shapes_load_differently(server, theirs) ? why : "";
}

// As in perftest, these describe one end alone, so a server that names none has the default and not the client's.
bool stays_at_its_end(const TransportOption& option) { return option.name == "mtu" || option.name == "pkey-index"; }

// Whether a connection that began with these bytes is a client of a tool that we replace, and not a stray one.
bool is_original_client(Tool server, std::string_view bytes) {
  // perftest opens with its version, such as "6.06", padded with zeros to 16 bytes.
  constexpr size_t kVersionBytes = 16;
  if (bytes.size() == kVersionBytes && bytes[1] == '.' && bytes.back() == '\0' &&
      bytes.find_first_not_of("0123456789.") == bytes.find('\0')) {
    return true;
  }
  // urma_perftest and ub_bench open with their whole configuration, a structure of several hundred bytes. It starts
  // with two 32-bit enumerations: which of the eight tests it is, and whether that is one of latency or bandwidth.
  constexpr size_t kLeastOfConfiguration = 128;
  const auto holds_less = [&](size_t at, unsigned bound) {
    return static_cast<unsigned char>(bytes[at]) < bound && bytes.substr(at + 1, 3) == std::string_view("\0\0\0", 3);
  };
  return server != Tool::kPerftest && bytes.size() >= kLeastOfConfiguration && holds_less(0, 8) && holds_less(4, 2);
}

// Takes plan.peers clients, starts them together, and ends the server when all have finished or one has failed.
class SingleTestHooks final : public ServerHooks {
 public:
  SingleTestHooks(const SystemFiles& files, const DropInPlan& plan, DropInResult& result, Observer& observer)
      : files_(files), plan_(plan), result_(result), observer_(observer) {}

  void announce(const std::string& where) {
    say(fmt::format("listening {}, without a token", where));
    result_.has_waited = true;
    observer_.result_grew();
  }

  bool take_client(size_t /*running*/) override {
    if (taken_ == plan_.peers) return false;
    ++taken_;
    return true;
  }

  void dropped(const ProtocolError& connection) override {
    if (taken_ > 0) return;
    // A client of the original tool gives up and no other will come, so a script must not be left waiting for us.
    if (is_original_client(plan_.format.tool, connection.first_bytes)) throw Error(connection.error);
    // Only the first is named, since a health check comes again and again.
    if (!std::exchange(has_dropped_, true))
      say(fmt::format("dropped {}, which does not speak rackgauge's protocol; still waiting", connection.address));
  }

  bool is_done() override {
    const std::scoped_lock lock(mutex_);
    if (failure_) throw Error(*failure_);
    return finished_ == plan_.peers;
  }

  int wake_fd() const override { return done_.fd(); }

  void admit(const Workload& workload, const std::string& test, LinkSpec& spec) override {
    check_same_test(plan_, workload, test);
    check_resources(plan_, workload);
    spec.options = keep_options(spec.options, std::not_fn(stays_at_its_end));
    spec.options.adopt_own_end(plan_.bench.workload.tuning);
    if (!plan_.bench.device.empty()) spec.device = plan_.bench.device;
    std::string remark = replaced_flags_remark(plan_, workload);
    const std::scoped_lock lock(mutex_);
    if (!remark.empty()) result_.remarks.push_back(std::move(remark));
  }

  void connected(const LinkFacts& link) override {
    const std::scoped_lock lock(mutex_);
    result_.link = link;
    observer_.result_grew();
  }

  void before_first_step(Nanos period, const std::function<void()>& keep_alive) override {
    const std::chrono::nanoseconds pause(std::min(period, 100 * kMillisecond));
    const Deadline deadline = Deadline::after(kWaitForOtherClients);
    std::unique_lock lock(mutex_);
    ++arrived_;
    arrival_.notify_all();
    while (!arrival_.wait_for(lock, pause, [&] { return arrived_ == plan_.peers; })) {
      lock.unlock();
      if (deadline.expired())
        throw Error("the other clients did not come within an hour", "start as many as the server expects");
      during_step();
      keep_alive();
      stop_if_interrupted();
      lock.lock();
    }
    if (plan_.format.has_cpu_util) cpu_util_.emplace(files_, plan_.bench.warmup, plan_.bench.duration);
  }

  void during_step() override {
    if (has_failed_) throw Error("another client of this test failed", "see what the server printed");
  }

  void note_received(const std::string& text) override {
    Row row = Row::from_note(text);
    const std::scoped_lock lock(mutex_);
    if (cpu_util_) {
      row.cpu_util = cpu_util_->finish();
      // The next step follows the note at once. Those of an endless run have no warm-up.
      cpu_util_.emplace(files_, plan_.rows_per_size > 1 ? 0 : plan_.bench.warmup, plan_.bench.duration);
    }
    result_.add(plan_, std::move(row));
    observer_.result_grew();
  }

  void run_ended(const std::optional<Error>& failure) override {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = failure;
    has_failed_ = failure_.has_value();
    if (failure_ || ++finished_ == plan_.peers) done_.set();
  }

 private:
  void say(const std::string& text) const {
    if (plan_.format.only == OutputFilter::kEverything) observer_.log("rackgauge: " + text);
  }

  const SystemFiles& files_;
  const DropInPlan& plan_;
  DropInResult& result_;
  Observer& observer_;
  unsigned taken_ = 0;
  bool has_dropped_ = false;
  Event done_;
  // Read without the mutex, which is held while a row is printed, so that a full pipe cannot hold up a running step.
  std::atomic<bool> has_failed_ = false;

  std::mutex mutex_;  // For the result and what follows.
  std::condition_variable arrival_;
  unsigned arrived_ = 0;
  unsigned finished_ = 0;
  std::optional<Error> failure_;  // The first.
  std::optional<CpuUtilMeter> cpu_util_;
};

void listen_and_serve(const Machine& machine, const DropInPlan& plan, SingleTestHooks& hooks) {
  const Transport& transport = *plan.bench.workload.transport;
  const uint16_t port = plan.bench.peer.port.value_or(kDefaultPort);
  const ServerOptions options{.cpus = plan.bench.cpus, .timeout = plan.bench.workload.timeout, .numa = plan.bench.numa};
  transport.probe(plan.bench.link_spec());
  if (plan.control_over_fabric) {
    hooks.announce(fmt::format("over {}, on port {}", transport.name, port));
    SocketBridge bridge(transport.open_fabric_stream({.local = plan.local_address, .port = port},
                                                     Deadline::after(kWaitForFirstClient)));
    return serve(machine, options, {}, hooks, bridge.take_socket());
  }
  const bool everywhere = plan.local_address.empty();
  std::vector<Fd> listeners =
      listen_on_all(Address::resolve(everywhere ? "::" : plan.local_address, port, Deadline::after(options.timeout)),
                    plan.local_address_flag);
  std::string where;
  for (const Fd& listener : listeners)
    where += (where.empty() ? "on " : " and ") + Address::local_end_of(listener.get()).to_string();
  hooks.announce(everywhere ? where + " (every address; --bind_ip narrows that)" : where);
  serve(machine, options, std::move(listeners), hooks);
}

}  // namespace

void run_server(const Machine& machine, const DropInPlan& plan, DropInResult& result, Observer& observer) {
  SingleTestHooks hooks(machine.files, plan, result, observer);
  try {
    listen_and_serve(machine, plan, hooks);
  } catch (const Error& error) {
    const bool client_was_interrupted = error.kind() == ErrorKind::kInterrupted && caught_signal() == 0;
    if (!client_was_interrupted) throw;
    // Ctrl-C at the client is how an endless run is meant to end.
    if (plan.rows_per_size == 1) throw Error(error.what());
  }
}

}  // namespace rackgauge::compat
