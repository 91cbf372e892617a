#include "bench/remote/greeting.h"

#include "base/crypto.h"
#include "bench/control/auth.h"

namespace rackgauge {

Greeting greet_server(control::Channel& channel, const std::string& token) {
  const auto challenge = channel.expect<control::Challenge>();
  control::check_versions(control::kVersion, challenge.version);
  if (challenge.needs_token && token.empty()) {
    throw Error("the server requires a token",
                fmt::format("give {} a copy of the server's token file", flag("--token-file")));
  }
  if (!challenge.needs_token && !token.empty()) {
    throw Error("the server has no token, so it cannot prove who it is",
                fmt::format("start it with the same {0}, or leave out {0} here", flag("--token-file")));
  }
  const std::string nonce = random_hex();
  const control::Handshake handshake{token, challenge.nonce, nonce};
  channel.send(control::Hello{.nonce = nonce, .proof = handshake.client_proof()});
  const auto welcome = channel.expect<control::Welcome>();
  if (!secrets_equal(welcome.proof, handshake.server_proof())) {
    throw Error("the server does not know the token",
                "check the host, and give both ends the same " + flag("--token-file"));
  }
  return {welcome, handshake.run_key()};
}

}  // namespace rackgauge
