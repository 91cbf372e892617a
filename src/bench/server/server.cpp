#include "bench/server/server.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <list>

#include "base/crypto.h"
#include "base/safe_text.h"
#include "base/socket.h"
#include "base/text.h"
#include "bench/control/auth.h"
#include "bench/limits.h"
#include "bench/server/session.h"

namespace rackgauge {
namespace {

using Sessions = std::list<Session>;

void begin_session(ServerResources& server, Sessions& sessions, PendingConnection& pending,
                   const control::Hello& hello) {
  if (hello.version != control::kVersion) {
    throw Error(
        fmt::format("the client speaks protocol version {}, and the server {}", hello.version, control::kVersion),
        "run the same release of rackgauge at both ends");
  }
  const control::Handshake handshake{server.options.token, pending.nonce, hello.nonce};
  if (!secrets_equal(hello.proof, handshake.client_proof())) {
    throw Error("the token is wrong", "give both ends the same --token-file");
  }
  if (sessions.size() >= (server.options.single_test ? server.options.single_test->clients : limits::kMaxClients)) {
    throw Error("the server already has " + counted(sessions.size(), "client"), "try again later");
  }
  control::Welcome welcome{.run = random_hex(), .proof = handshake.server_proof(), .host = server.machine.host};
  std::string run_key = handshake.run_key();
  sessions.emplace_back(server, std::move(pending), std::move(welcome), std::move(run_key));
}

void receive(ServerResources& server, Sessions& sessions, PendingConnection& pending) {
  const control::Message opening = std::move(pending.opening);
  if (const auto* hello = std::get_if<control::Hello>(&opening))
    return begin_session(server, sessions, pending, *hello);
  if (const auto* failure = std::get_if<control::Failure>(&opening))
    throw Error(fmt::format("the client gave up: {:.200}", terminal_text(failure->cause)));
  const auto join = control::Channel::as<control::Join>(opening);
  const auto session = std::ranges::find(sessions, join.run, &Session::run);
  if (session == sessions.end()) throw Error("this data connection belongs to no run");
  session->join(pending, join);
}

bool single_test_is_done(ServerResources& server, const Sessions& sessions, const Acceptor& acceptor) {
  if (sessions.empty()) std::ranges::for_each(acceptor.strangers(), server.options.single_test->stranger);
  for (const Session& session : sessions) {
    if (!session.over() || !session.failure()) continue;
    server.stopping = true;
    throw Error(*session.failure());
  }
  return server.finished == server.options.single_test->clients;
}

}  // namespace

void serve(const Machine& machine, ServerOptions options, std::vector<Fd> listeners, Fd caller) {
  ServerResources server(machine, std::move(options));
  Sessions sessions;
  Acceptor acceptor(std::move(listeners), !server.options.token.empty(), server.options.timeout, server.options.log);
  server.options.ready();
  if (caller.valid()) acceptor.admit(std::move(caller));
  while (true) {
    std::vector<PendingConnection> visitors = acceptor.wait(server.news.fd());
    if (!server.options.single_test) {
      sessions.remove_if([](const Session& session) { return session.over(); });
    } else if (single_test_is_done(server, sessions, acceptor)) {
      return;
    }
    for (PendingConnection& pending : visitors) {
      const std::string address = pending.address;
      try {
        receive(server, sessions, pending);
      } catch (const std::exception& exception) {
        control::send_failure(pending.socket, as_error(exception));
        server.options.log(fmt::format("{}: refused: {}", address, exception.what()));
      }
    }
  }
}

}  // namespace rackgauge
