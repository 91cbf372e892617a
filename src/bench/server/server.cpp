#include "bench/server/server.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "base/crypto.h"
#include "base/options.h"
#include "bench/control/auth.h"
#include "bench/server/session.h"

namespace rackgauge {
namespace {

using Sessions = std::list<Session>;

void begin_session(ServerResources& server, Sessions& sessions, PendingConnection& pending,
                   const control::Hello& hello) {
  control::check_versions(hello.version, control::kVersion);
  const control::Handshake handshake{server.options.token, pending.nonce, hello.nonce};
  if (!secrets_equal(hello.proof, handshake.client_proof())) {
    throw Error("the token is wrong", "give both ends the same " + flag("--token-file"));
  }
  if (!server.hooks.take_client(sessions.size()))
    throw Error("the server has all the clients that it takes", "try again later");
  control::Welcome welcome{.run = random_hex(), .proof = handshake.server_proof(), .host = server.machine.host};
  std::string run_key = handshake.run_key();
  sessions.emplace_back(server, std::move(pending), std::move(welcome), std::move(run_key));
}

void dispatch(ServerResources& server, Sessions& sessions, PendingConnection& pending) {
  const control::Message first = std::move(pending.first_message);
  if (const auto* hello = std::get_if<control::Hello>(&first)) return begin_session(server, sessions, pending, *hello);
  if (const auto* failure = std::get_if<control::Failure>(&first))
    throw Error(fmt::format("the client gave up: {:.200}", failure->cause));
  const auto join = control::Channel::as<control::Join>(first);
  const auto session = std::ranges::find(sessions, join.run, &Session::run);
  if (session == sessions.end()) throw Error("this data connection belongs to no run");
  session->join(pending, join);
}

}  // namespace

void serve(const Machine& machine, ServerOptions options, std::vector<Fd> listeners, ServerHooks& hooks,
           Fd connection) {
  ServerResources server(machine, std::move(options), hooks);
  Sessions sessions;
  Acceptor acceptor(std::move(listeners), !server.options.token.empty(), server.options.timeout, hooks);
  hooks.ready();
  if (connection.valid()) acceptor.challenge(std::move(connection));
  while (true) {
    std::vector<PendingConnection> arrived = acceptor.wait();
    sessions.remove_if([](const Session& session) { return session.over(); });
    if (hooks.is_done()) return;
    for (PendingConnection& pending : arrived) {
      const std::string address = pending.address;
      try {
        dispatch(server, sessions, pending);
      } catch (const std::exception& exception) {
        control::send_failure(pending.socket, as_error(exception));
        hooks.log(fmt::format("{}: refused: {}", address, exception.what()));
      }
    }
  }
}

void serve(const Machine& machine, ServerOptions options, std::vector<Fd> listeners) {
  ServerHooks none;
  serve(machine, std::move(options), std::move(listeners), none);
}

}  // namespace rackgauge
