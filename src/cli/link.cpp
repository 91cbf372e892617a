#include "cli/commands.h"
#include "link/job.h"
#include "runner/runner.h"
#include "view/html/report.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kLinkExamples = R"(Examples:
  rackgauge link node7 --ssh
      Is the link to node7 good? Latency, capacity each way, loss, MTU and the knee, in under 20 s.
  rackgauge link node7 --token-file token --expect 25Gbit/s
      Against 'rackgauge serve' on node7, where the path is slower than the ports, or they are virtual.
  rackgauge link node7 --ssh --transport verbs --json link.json --html link.html
      Over InfiniBand or RoCE, with files for 'compare' and for a ticket.

Exits with 3 if a direction carries under 90% of what its line rate can, packets are lost below capacity, or large
packets vanish; and with 4 if our own CPUs were the limit, or something could not be judged.)";

struct LinkRequest {
  link::LinkPlan plan;
  SystemFiles files;
};

void declare_link(Options& options, LinkRequest& request) {
  link::add_link_options(options, request.plan);
  add_system_file_options(options, request.files);
  options.mark_common({"--ssh", "--token-file", "--expect", "--transport"});
}

}  // namespace

Command link_command() {
  return make_command<LinkRequest, LinkResult>(
      {.info = {"link", "Say whether the link to a host is good", kLinkExamples},
       .declare = declare_link,
       .complete = [](LinkRequest& request, Options& options,
                      Files&) { link::complete_link_plan(request.plan, options); },
       .run = [](const LinkRequest& request, LinkResult& result,
                 Runner& runner) { link::run_link(Machine(request.files), request.plan, result, runner); },
       .print = print,
       .outputs = {{"--html", "One page with the verdict and charts, as 'report' writes it", FileKind::html(),
                    [](const LinkResult& result, const Sink& sink) { sink(html::report_of_link(result)); }}}});
}

}  // namespace rackgauge::cli
