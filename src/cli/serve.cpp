#include "base/host_option.h"
#include "base/wait.h"
#include "bench/peer_options.h"
#include "bench/server/server.h"
#include "bench/ssh/far_end.h"
#include "cli/commands.h"
#include "runner/runner.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kServeExamples = R"(Examples:
  rackgauge serve
      Accept only clients on this host.
  head -c 32 /dev/urandom | base64 > token
  rackgauge serve --listen :: --token-file token
      Accept any host that has a copy of the token, over IPv4 and IPv6.

Where ssh works, 'bench HOST --ssh' and 'link HOST --ssh' start a server themselves.)";

struct ServePlan {
  ServerOptions server;
  HostAndPort listen;
  std::optional<uint16_t> port;
  bool no_auth = false;
  bool for_ssh = false;
  SystemFiles files;
  std::vector<Address> addresses;
};

// Other servers take "*" and ":18601" for every address.
HostAndPort parse_where_to_listen(std::string_view typed) {
  std::string text(trim(typed));
  if (text == "*" || text.starts_with("*:")) text.replace(0, 1, "[::]");
  if (text.starts_with(':') && std::ranges::count(text, ':') == 1) text.insert(0, "[::]");
  return parsers::host_and_port(0).parse(text);
}

void declare_serve(Options& options, ServePlan& plan) {
  options.group("Server");
  options
      .add("--listen", plan.listen, Parser<HostAndPort>{"ADDRESS", parse_where_to_listen},
           "The address to listen on; 0.0.0.0 or :: means all addresses")
      .with_default("loopback");
  options
      .add("--port", plan.port, parsers::count(0, UINT16_MAX),
           "The port for both control and data; 0 picks any free port")
      .with_default(std::to_string(kDefaultPort));
  add_token_option(options, "Admit only clients that know this secret");
  options.add_switch("--no-auth", plan.no_auth, "Listen beyond loopback without a token");
  options.add("--cpus", plan.server.cpus, parsers::cpus(), "The CPUs for the server's workers, such as 2-5,8")
      .with_default("chosen for you");
  add_numa_option(options, plan.server.numa);
  options.add("--timeout", plan.server.timeout, parsers::time(limits::kMinTimeout, limits::kMaxTimeout),
              "Give up if a client sends nothing for this long; an admitted client may ask for longer");
  options.add_switch("--for-ssh", plan.for_ssh,
                     "Used by a client's --ssh: read the token from standard input, and exit when that client ends");
  add_system_file_options(options, plan.files);
}

void complete_serve(ServePlan& plan, Options& options, Files& /*files*/) {
  options.refuse_together("--token-file", "--no-auth", "choose one");
  for (const char* other : {"--token-file", "--no-auth"})
    options.refuse_together("--for-ssh", other, "the token comes on standard input");
  plan.server.token = plan.for_ssh ? ssh::receive_token(plan.server.timeout) : read_token(options);
  merge_port(plan.port, plan.listen.port, "--listen");
  const auto resolve = [&](const std::string& host) {
    return Address::resolve(host, plan.port.value_or(kDefaultPort), Deadline::after(plan.server.timeout));
  };
  if (plan.listen.host.empty()) {
    plan.addresses = {resolve("127.0.0.1").front(), resolve("::1").front()};
    return;
  }
  naming_usage("--listen", [&] { plan.addresses = resolve(plan.listen.host); });
  if (!std::ranges::all_of(plan.addresses, &Address::is_loopback) && plan.server.token.empty() && !plan.no_auth) {
    throw usage_error(
        fmt::format("{} {} would let anyone on the network load this host", flag("--listen"), plan.listen.host),
        fmt::format("add {} FILE, or {} on a network that you trust", flag("--token-file"), flag("--no-auth")));
  }
}

struct ServerLog final : ServerHooks {
  explicit ServerLog(Observer& to) : observer(to) {}

  void log(const std::string& line) override { observer.log(format_utc(unix_ns()) + ' ' + line); }

  void ready() override {
    for (const std::string& line : announcements) log(line);
  }

  Observer& observer;
  std::vector<std::string> announcements;
};

void run_serve(const ServePlan& plan, NoResult& /*result*/, Runner& runner) {
  const Machine machine(plan.files);
  std::vector<Fd> listeners = listen_on_all(plan.addresses, "--listen");
  if (plan.for_ssh) return ssh::serve_while_client_lives(machine, plan.server, std::move(listeners));
  ServerLog log(runner);
  for (const Fd& listener : listeners) {
    log.announcements.push_back(fmt::format("listening on {} {}", Address::local_end_of(listener.get()).to_string(),
                                            plan.server.token.empty() ? "without a token" : "with a token"));
  }
  try {
    serve(machine, plan.server, std::move(listeners), log);
  } catch (const Error&) {
    // SIGTERM is how a service is meant to be stopped.
    if (caught_signal() != SIGTERM) throw;
  }
}

}  // namespace

Command serve_command() {
  return make_command<ServePlan, NoResult>(
      {.info = {"serve", "Run the server for 'link' and 'bench' clients, which choose the load", kServeExamples},
       .declare = declare_serve,
       .complete = complete_serve,
       .run = run_serve});
}

}  // namespace rackgauge::cli
