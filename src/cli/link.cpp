#include "cli/commands.h"
#include "link/job.h"
#include "runner/runner.h"
#include "view/html/report.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kLinkExamples = R"(Examples:
  rackgauge link node7 --ssh
      Measure latency, capacity in each direction, loss and MTU in under 20 s. The knee is measured too:
      the highest load before latency rises steeply.
  rackgauge link node7 --token-file token --expect 25Gbit/s
      Test against 'rackgauge serve' on node7. Give --expect if the ports are virtual, or faster than the path.
  rackgauge link node7 --ssh --transport verbs --json link.json --html link.html
      Test over InfiniBand or RoCE. Save the result for 'rackgauge compare', and a page to attach to a ticket.

Exits with status 3 if a direction carries under 90% of the payload that its line rate allows, if packets are lost
below capacity, or if large packets are silently dropped. Exits with status 4 if the hosts' CPUs were the limit, or if
something could not be judged. Defaults are shown in brackets.)";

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
      {.info = {"link", "Check whether the link to a host is healthy", kLinkExamples},
       .declare = declare_link,
       .complete = [](LinkRequest& request, Options& options,
                      Files&) { link::complete_link_plan(request.plan, options); },
       .run = [](const LinkRequest& request, LinkResult& result,
                 Runner& runner) { link::run_link(Machine(request.files), request.plan, result, runner); },
       .print = print,
       .outputs = {{"--html", "Write an HTML page with the verdict and charts, as 'rackgauge report' does",
                    FileKind::html(),
                    [](const LinkResult& result, const Sink& sink) { sink(html::report_of_link(result)); }}}});
}

}  // namespace rackgauge::cli
