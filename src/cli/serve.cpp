#include <fmt/chrono.h>

#include <algorithm>
#include <csignal>

#include "base/socket.h"
#include "base/wait.h"
#include "bench/plan.h"
#include "bench/server/server.h"
#include "cli/common_options.h"
#include "runner/console.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kServeExamples = R"(Examples:
  rackgauge serve
      For clients on this host.
  head -c 32 /dev/urandom | base64 > token
  rackgauge serve --listen :: --token-file token
      For any host that has a copy of the token, over IPv4 and IPv6.)";

std::vector<Address> addresses_from(const Arguments& arguments, Nanos timeout) {
  const HostAndPort given = host_and_port_from(arguments, "--listen", 0);
  const uint16_t port = given.port.value_or(kDefaultPort);
  const Deadline deadline = Deadline::after(timeout);
  if (given.host.empty())
    return {Address::resolve("127.0.0.1", port, deadline).front(), Address::resolve("::1", port, deadline).front()};

  std::vector<Address> addresses;
  try {
    addresses = Address::resolve(given.host, port, deadline);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    throw usage_error(fmt::format("--listen: {}", error.what()), error.hint());
  }
  if (!std::ranges::all_of(addresses, &Address::is_loopback) && !arguments.has("--token-file") &&
      !arguments.has("--no-auth")) {
    throw usage_error(fmt::format("--listen {} would let anyone on the network load this host", given.host),
                      "add --token-file FILE, or --no-auth on a network that you trust");
  }
  return addresses;
}

ExitStatus execute_serve(const Arguments& arguments) {
  refuse_together(arguments, "--token-file", "--no-auth", "choose one");
  const Machine machine(system_files_from(arguments));
  const Console messages(STDERR_FILENO);
  const LogLine log = [&](const std::string& line) {
    messages.print_if_ready(fmt::format("{:%FT%TZ} {}\n", fmt::gmtime(unix_ns() / kSecond), line));
  };
  ServerOptions options{.token = token_from(arguments),
                        .cpus = cpus_from(arguments, "--cpus", machine.topology),
                        .timeout = timeout_from(arguments),
                        .log = log};
  std::vector<Fd> listeners = listen_on_all(addresses_from(arguments, options.timeout), "--listen");
  std::vector<std::string> announcements;
  announcements.reserve(listeners.size());
  for (const Fd& listener : listeners) {
    announcements.push_back(fmt::format("listening on {} {}", Address::local_end_of(listener.get()).to_string(),
                                        options.token.empty() ? "without a token" : "with a token"));
  }
  options.ready = [&] { std::ranges::for_each(announcements, log); };
  try {
    serve(machine, std::move(options), std::move(listeners));
  } catch (const Error&) {
    // SIGTERM is how a service is meant to be stopped.
    if (caught_signal() != SIGTERM) throw;
  }
  return kExitDone;
}

}  // namespace

OldCommand serve_command() {
  const OptionGroup options = {
      "Server",
      {{"--listen", "ADDRESS", "Where to listen; 0.0.0.0 or :: is everywhere (loopback)"},
       {"--port", "N", "For control and data alike; 0 is any free one (18600)"},
       {"--token-file", "FILE", "Admit only clients that know this secret"},
       {"--no-auth", "", "Listen beyond loopback without a token"},
       {"--cpus", "LIST", "The CPUs for its workers, such as 2-5,8 (chosen for you)"},
       {"--timeout", "TIME", "Give up on a silent caller (5s); an admitted client may ask for longer"}}};
  return {"serve",
          "Be the other end for any number of 'bench' clients, which configure it",
          {options, system_file_options()},
          kServeExamples,
          execute_serve};
}

}  // namespace rackgauge::cli
