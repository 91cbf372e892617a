#include "cli/compat/ends.h"

#include <fmt/format.h>
#include <unistd.h>

#include <mutex>

#include "base/output_file.h"
#include "base/socket.h"
#include "base/wait.h"
#include "bench/control/socket_bridge.h"
#include "bench/run.h"
#include "bench/server/server.h"
#include "cli/compat/admission.h"
#include "runner/console.h"
#include "view/text/bench.h"

namespace rackgauge::compat {
namespace {

// A server waits this long for its client.
constexpr Nanos kLongestWait = 90 * kDay;

// The table, as either end prints it. Remarks come after it and go to standard error, out of the way of parsers.
class Printer {
 public:
  explicit Printer(const Test& test) : test_(test), remarks_(test.notices) {
    if (!test.json_file.empty()) json_.emplace(test.json_file, FileKind::perftest_json());
  }

  void waiting(const std::string& where) {
    announce(fmt::format("listening {}, without a token", where));
    out_.print(waiting_banner(test_.format));
  }

  // Only the first is named, since a health check comes again and again.
  void dropped(const Stranger& stranger) {
    if (!std::exchange(has_dropped_, true))
      announce(fmt::format("dropped {}, which does not speak rackgauge's protocol; still waiting", stranger.address));
  }

  void connected(const LinkFacts& link) {
    const std::scoped_lock lock(mutex_);
    if (!link_) out_.print(preamble(test_.format, test_.plan.workload.transport->name, link));
    link_ = link;
  }

  void add(const Row& row, const std::string& caveats = {}) {
    const std::scoped_lock lock(mutex_);
    if (rows_.empty()) out_.print(column_titles(test_.format, row.table));
    if (test_.plan.repeats > 1) rows_.clear();
    rows_.push_back(row);
    out_.print(row_text(test_.format, row));
    if (test_.format.only == Only::kEverything) messages_.print(caveats);
  }

  void remark(std::string text) {
    const std::scoped_lock lock(mutex_);
    remarks_.push_back(std::move(text));
  }

  void finish(const std::optional<Error>& failure) {
    const LinkFacts link = link_.value_or(LinkFacts());
    if (!rows_.empty()) out_.print(closing_rule(test_.format));
    if (!link.entries.empty() && test_.format.only == Only::kEverything) remarks_.push_back(link_text(link.entries));
    if (link.simulated)
      remarks_.emplace_back("these figures are simulated: a stand-in library took the place of the hardware");
    for (const std::string& text : remarks_) messages_.print(fmt::format("rackgauge: {}\n", text));
    const bool interrupted = failure && failure->kind() == ErrorKind::kInterrupted;
    if (json_)
      json_->write(json_text(test_.format, link, rows_, failure ? (interrupted ? "interrupted" : "failed") : "ok"));
    if (failure) throw Error(*failure);
    out_.check_written();
  }

 private:
  void announce(const std::string& text) const {
    if (test_.format.only == Only::kEverything) messages_.print_if_ready(fmt::format("rackgauge: {}\n", text));
  }

  const Test& test_;
  bool has_dropped_ = false;
  cli::Console out_{STDOUT_FILENO};
  cli::Console messages_{STDERR_FILENO};
  std::optional<OutputFile> json_;
  std::mutex mutex_;
  std::optional<LinkFacts> link_;
  std::vector<Row> rows_;
  std::vector<std::string> remarks_;
};

class RowObserver final : public Observer {
 public:
  RowObserver(const Test& test, const BenchResult& run, Printer& printer)
      : convention_(test.convention), run_(run), printer_(printer) {}

  void result_grew() override {
    if (run_.steps.empty()) return printer_.connected({run_.link, run_.link_is_simulated});
    printer_.add(Row::of(run_.steps.back(), convention_), caveats(run_.steps.back(), convention_));
  }

 private:
  Row::Convention convention_;
  const BenchResult& run_;
  Printer& printer_;
};

LinkSpec own_spec(const Plan& plan) {
  LinkSpec spec = plan.workload.link_spec();
  spec.device = plan.device;
  return spec;
}

// Sizes that the user did not choose stop at the largest datagram or send.
void fit_sizes_to_adapter(Plan& plan) {
  uint64_t largest = 0;
  try {
    largest = plan.workload.transport->probe(own_spec(plan));
  } catch (const Error&) {
    return;  // The run meets the same error, and tells the server too.
  }
  std::erase_if(plan.sizes, [&](uint64_t size) { return size > largest; });
  if (plan.sizes.empty()) plan.sizes = {largest};
  plan.workload.max_size = plan.sizes.back();
}

std::optional<Error> run_client(const Machine& machine, const Test& test, Printer& printer) {
  Plan plan = test.plan;
  if (test.sizes_are_defaults) fit_sizes_to_adapter(plan);
  BenchResult run;
  RowObserver observer(test, run, printer);
  run_bench(machine, plan, run, observer,
            [&](const StepResult& step) { return Row::of(step, test.convention).to_string(); });
  if (std::ranges::any_of(run.steps,
                          [](const StepResult& step) { return step.has(rackgauge::Flag::kOversubscribed); })) {
    printer.remark("workers outnumbered their CPUs, so the figures include waiting for one");
  }
  for (const Curve& curve : run.curves) {
    if (plan.procedure != Procedure::kSingle) printer.remark(std::string(trim(curve_text(run, curve, {}))));
  }
  if (!run.error) return std::nullopt;
  return Error(run.error->message, run.error->hint,
               run.status == Status::kInterrupted ? ErrorKind::kInterrupted : ErrorKind::kFailed);
}

void admit(const Test& test, const control::Configure& request, Printer& printer) {
  check_request(test, request);
  if (shapes_load_differently(test, request.workload))
    printer.remark("the client's flags differ from this end's, and it is the client's that shape the load");
}

// A client of the original tool gives up, and no other will come, so a script must not be left waiting for the server.
void meet(const Test& test, const Stranger& stranger, Printer& printer) {
  if (is_original_client(test.format.dialect, stranger.opening)) throw Error(stranger.error);
  printer.dropped(stranger);
}

std::vector<Fd> listen_for(const PeerPlan& peer, Deadline deadline) {
  if (!peer.source.empty()) return listen_on_all(Address::resolve(peer.source, *peer.port, deadline), "--bind_ip");
  // The first takes IPv4 too, wherever it can be had.
  const bool has_ipv6 = Fd(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)).valid();
  return listen_on_all(Address::resolve(has_ipv6 ? "::" : "0.0.0.0", *peer.port, deadline), "--bind_ip");
}

std::string where_listening(const std::vector<Fd>& listeners, const PeerPlan& peer) {
  std::vector<std::string> addresses;
  addresses.reserve(listeners.size());
  for (const Fd& listener : listeners) addresses.push_back(Address::local_end_of(listener.get()).to_string());
  return fmt::format("on {}{}", fmt::join(addresses, " and "),
                     peer.source.empty() ? " (every address; --bind_ip narrows that)" : "");
}

void run_server(const Machine& machine, const Test& test, Printer& printer) {
  const Plan& plan = test.plan;
  const Transport& transport = *plan.workload.transport;
  transport.probe(own_spec(plan));
  const ServerOptions options{
      .cpus = plan.cpus,
      .timeout = plan.workload.timeout,
      .single_test = SingleTest{.clients = plan.peer.count,
                                .device = plan.device,
                                .tuning = plan.workload.tuning,
                                .admit = [&](const control::Configure& request) { admit(test, request, printer); },
                                .stranger = [&](const Stranger& stranger) { meet(test, stranger, printer); },
                                .connected = [&](const LinkFacts& link) { printer.connected(link); },
                                .show = [&](const std::string& note) { printer.add(Row::parse(note)); }}};
  if (!plan.peer.control_over_fabric) {
    std::vector<Fd> listeners = listen_for(plan.peer, Deadline::after(plan.workload.timeout));
    printer.waiting(where_listening(listeners, plan.peer));
    return serve(machine, options, std::move(listeners));
  }
  printer.waiting(fmt::format("over {}, on port {}", transport.name, *plan.peer.port));
  control::SocketBridge bridge(transport.open_fabric_stream({.local = plan.peer.source, .port = *plan.peer.port},
                                                            Deadline::after(kLongestWait)));
  serve(machine, options, {}, bridge.take_socket());
}

}  // namespace

void run_test(const Machine& machine, const Test& test) {
  Printer printer(test);
  std::optional<Error> failure;
  try {
    if (test.is_server()) {
      run_server(machine, test, printer);
    } else {
      failure = run_client(machine, test, printer);
    }
  } catch (const Error& error) {
    const bool client_was_interrupted = error.kind() == ErrorKind::kInterrupted && caught_signal() == 0;
    // That is how an endless run ends.
    if (!client_was_interrupted || test.plan.repeats == 1)
      failure = client_was_interrupted ? Error(error.what()) : error;
  }
  printer.finish(failure);
}

}  // namespace rackgauge::compat
