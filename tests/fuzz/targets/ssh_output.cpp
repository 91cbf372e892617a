// What ssh prints: a login's banners, the server's lines, and errors.
#include "bench/ssh/dialogue.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"

namespace rackgauge::fuzz {

void ssh_output(std::string_view input) {
  ssh::Transcript whole;
  whole.add_output(input);
  ssh::Transcript halved;
  halved.add_output(input.substr(0, input.size() / 2));
  halved.add_output(input.substr(input.size() / 2));
  require(whole.port() == halved.port() && whole.ssh_address() == halved.ssh_address(), "pieces may end anywhere");

  whole.add_errors(input);
  const ssh::Transcript::Attempt attempt{"ssh", "node7", "/usr/bin/rackgauge"};
  for (const Error& error : {whole.explain_silence(attempt, kSecond), whole.explain_exit(attempt, 2),
                             whole.explain_exit(attempt, 127), whole.explain_exit(attempt, 255)}) {
    require((error.what() + error.hint()).find_first_of("\n\x1b") == std::string::npos, "nothing steers a terminal");
  }
}

}  // namespace rackgauge::fuzz
