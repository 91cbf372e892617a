#include "cli/compat/admission.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace rackgauge::compat {
namespace {

// The largest that -a goes to, in all three tools.
constexpr uint64_t kLargestUnnamedSize = 8 * kMiB;

void check_same_test(const Test& server, const control::Configure& request) {
  const Workload& ours = server.plan.workload;
  const Workload& theirs = request.workload;
  const bool same_test = (theirs.op == ours.op || (is_atomic(theirs.op) && is_atomic(ours.op))) &&
                         theirs.tuning.text("echo-by", "send") == ours.tuning.text("echo-by", "send") &&
                         (request.test.empty() || request.test == server.plan.test);
  if (theirs.transport != ours.transport || !same_test) {
    throw Error(fmt::format("the server is for {} over {}, and the client asks for {} over {}", server.plan.test,
                            ours.transport->name, request.test.empty() ? name_of(kOps, theirs.op) : request.test,
                            theirs.transport->name),
                "run the same command at both ends");
  }
}

uint64_t queues_of(const Workload& workload) { return workload.tuning.number("queues").value_or(1); }

std::string in_words(const Workload& workload) {
  return fmt::format("{} with {} for messages of up to {}{}, in {} of buffers", counted(workload.threads, "thread"),
                     counted(queues_of(workload), "queue"), format_size(workload.max_size),
                     workload.bidirectional ? " both ways" : "", format_size(workload.buffer_bytes()));
}

}  // namespace

void check_request(const Test& server, const control::Configure& request) {
  check_same_test(server, request);
  Workload most = server.plan.workload;
  if (server.sizes_are_defaults && !is_atomic(most.op)) most.max_size = kLargestUnnamedSize;
  Workload asked = request.workload;
  asked.tuning.adopt_own_end(most.tuning);
  if (asked.threads > most.threads || queues_of(asked) > queues_of(most) ||
      (asked.bidirectional && !most.bidirectional) || asked.buffer_bytes() > most.buffer_bytes()) {
    throw Error(fmt::format("the server's flags allow {}; the client asks for {}", in_words(most), in_words(asked)),
                "give both ends the same size, queues, threads and direction");
  }
}

bool shapes_load_differently(const Test& server, const Workload& client) {
  const auto shape = [](const Workload& workload) {
    return std::tuple(workload.op, workload.threads, workload.depth, workload.bidirectional,
                      workload.tuning.text("link-mode"));
  };
  const Workload& ours = server.plan.workload;
  return shape(ours) != shape(client) || (!server.sizes_are_defaults && ours.max_size != client.max_size);
}

bool is_original_client(Dialect server, std::string_view opening) {
  // perftest opens with its version, such as "6.06", padded with zeros to 16 bytes.
  constexpr size_t kVersionBytes = 16;
  if (opening.size() == kVersionBytes && opening[1] == '.' && opening.back() == '\0' &&
      opening.find_first_not_of("0123456789.") == opening.find('\0')) {
    return true;
  }
  // urma_perftest and ub_bench open with their whole configuration, a structure of several hundred bytes. It starts
  // with two 32-bit enumerations: which of the eight tests it is, and whether that is one of latency or bandwidth.
  constexpr size_t kLeastOfConfiguration = 128;
  const auto holds_less = [&](size_t at, unsigned bound) {
    return static_cast<unsigned char>(opening[at]) < bound &&
           opening.substr(at + 1, 3) == std::string_view("\0\0\0", 3);
  };
  return server != Dialect::kPerftest && opening.size() >= kLeastOfConfiguration && holds_less(0, 8) &&
         holds_less(4, 2);
}

}  // namespace rackgauge::compat
