#include "bench/server/server.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <list>

#include "base/crypto.h"
#include "base/socket.h"
#include "base/text.h"
#include "bench/control/auth.h"
#include "bench/limits.h"
#include "bench/server/session.h"

namespace rackgauge {
namespace {

using Sessions = std::list<Session>;

void begin_session(ServerResources& server, Sessions& sessions, Visitor& visitor, const control::Hello& hello) {
  if (hello.version != control::kVersion) {
    throw Error(
        fmt::format("the client speaks protocol version {}, and the server {}", hello.version, control::kVersion),
        "run the same release of rackgauge at both ends");
  }
  const control::Handshake handshake{server.options.token, visitor.nonce, hello.nonce};
  if (!secrets_equal(hello.proof, handshake.client_proof())) {
    throw Error("the token is wrong", "give both ends the same --token-file");
  }
  if (sessions.size() >= (server.options.single_test ? server.options.single_test->clients : limits::kMaxClients)) {
    throw Error("the server already has " + counted(sessions.size(), "client"), "try again later");
  }
  control::Welcome welcome{.run = random_hex(), .proof = handshake.server_proof(), .host = server.machine.host};
  std::string run_key = handshake.run_key();
  sessions.emplace_back(server, std::move(visitor), std::move(welcome), std::move(run_key));
}

void receive(ServerResources& server, Sessions& sessions, Visitor& visitor) {
  const control::Message opening = std::move(visitor.opening);
  if (const auto* hello = std::get_if<control::Hello>(&opening))
    return begin_session(server, sessions, visitor, *hello);
  if (const auto* failure = std::get_if<control::Failure>(&opening))
    throw Error(fmt::format("the client gave up: {:.200}", printable(failure->cause)));
  const auto join = control::Channel::as<control::Join>(opening);
  const auto session = std::ranges::find(sessions, join.run, &Session::run);
  if (session == sessions.end()) throw Error("this data connection belongs to no run");
  session->join(visitor, join);
}

bool single_test_is_done(ServerResources& server, const Sessions& sessions, const Lobby& lobby) {
  if (sessions.empty()) std::ranges::for_each(lobby.strangers(), server.options.single_test->stranger);
  for (const Session& session : sessions) {
    if (!session.over() || !session.failure()) continue;
    server.stopping = true;
    throw Error(*session.failure());
  }
  return server.finished == server.options.single_test->clients;
}

}  // namespace

std::vector<Fd> open_listeners(std::span<const Address> addresses) {
  std::vector<Fd> listeners;
  uint16_t port = addresses.front().port();
  for (const Address& address : addresses) {
    Fd listener = listen_on(address.with_port(port));
    if (listener.valid()) {
      port = Address::local_end_of(listener.get()).port();
      listeners.push_back(std::move(listener));
      continue;
    }
    const bool host_lacks_it = errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL;
    if (!host_lacks_it || (listeners.empty() && &address == &addresses.back())) {
      throw errno_error("cannot listen on " + address.with_port(port).to_string(),
                        host_lacks_it ? "give --listen an address of this host" : "choose another --port");
    }
  }
  return listeners;
}

void serve(const Machine& machine, ServerOptions options, std::vector<Fd> listeners, Fd caller) {
  ServerResources server(machine, std::move(options));
  Sessions sessions;
  Lobby lobby(std::move(listeners), !server.options.token.empty(), server.options.timeout, server.options.log);
  server.options.ready();
  if (caller.valid()) lobby.admit(std::move(caller));
  while (true) {
    std::vector<Visitor> visitors = lobby.wait(server.news.fd());
    if (!server.options.single_test) {
      sessions.remove_if([](const Session& session) { return session.over(); });
    } else if (single_test_is_done(server, sessions, lobby)) {
      return;
    }
    for (Visitor& visitor : visitors) {
      const std::string address = visitor.address;
      try {
        receive(server, sessions, visitor);
      } catch (const std::exception& exception) {
        control::send_failure(visitor.socket, as_error(exception));
        server.options.log(fmt::format("{}: refused: {}", address, exception.what()));
      }
    }
  }
}

}  // namespace rackgauge
