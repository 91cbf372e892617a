// The result of `rgp isa`: each kernel's hottest lines, and its annotated listing.
#include "view/html/sections.h"
#include "view/text/print.h"

namespace rackgauge::html {
namespace {

constexpr size_t kHottestRows = 10;
constexpr size_t kMostListedKernels = 200;
// Of the whole result. A browser takes seconds to lay out more.
constexpr size_t kMostListingRows = 30'000;

Html instruction_table(std::span<const RgpIsaLine* const> lines, double hottest_share, bool heads_functions) {
  const bool has_source = !std::ranges::all_of(lines, &std::string::empty, &RgpIsaLine::source);
  Html rows;
  for (const RgpIsaLine* line : lines) {
    const auto figure = [&](uint64_t value) { return line->hits == 0 ? Html() : Html(value); };
    if (heads_functions && !line->function.empty())
      rows += markup(R"(<tr><th colspan="10">{}</th></tr>)", line->function);
    rows += markup(
        R"(<tr class="{}"><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td title="{}">{}</td></tr>)",
        line->hits == 0 ? "unhit" : "", fmt::format("{:#x}", line->address), line->full_text(),
        line->share > 0 ? bar(line->share / hottest_share) : Html(),
        line->hits == 0 ? "" : fmt::format("{:.1f}%", 100 * line->share), figure(line->hits),
        figure(line->latency_cycles), figure(line->stall_cycles), figure(line->idle_cycles), line->wait_text(),
        line->source, std::string_view(line->source).substr(line->source.rfind('/') + 1));
  }
  return markup(
      R"(<div class="scroll"><table class="listing"><thead><tr><th>Address</th><th>Instruction</th><th></th><th>Share</th>)"
      R"(<th>Hits</th><th>Latency</th><th>Stall</th><th>Idle</th><th>Waits for</th><th>{}</th></tr></thead><tbody>{}</tbody></table></div>)",
      has_source ? "Source" : "", rows);
}

// If it has more lines than `room`, the hottest are listed.
Html kernel_listing(const RgpIsaKernel& kernel, size_t& room) {
  const std::vector<const RgpIsaLine*> hottest = kernel.hottest(kHottestRows);
  const double hottest_share = hottest.empty() ? 1 : hottest.front()->share;
  std::vector<const RgpIsaLine*> listed;
  if (kernel.lines.size() <= room) {
    for (const RgpIsaLine& line : kernel.lines) listed.push_back(&line);
  } else {
    listed = kernel.hottest(room);
    std::ranges::sort(listed);
  }
  room -= listed.size();
  Html listing = listed.empty() ? Html() : instruction_table(listed, hottest_share, true);
  if (listed.size() != kernel.lines.size())
    listing += note(fmt::format("{} are left out. 'rackgauge rgp isa --csv' gives them all.",
                                counted(kernel.lines.size() - listed.size(), "cooler line")));
  Html content = paragraph(describe_kernel(kernel));
  content += titled("Hottest lines", instruction_table(hottest, hottest_share, false));
  return content += titled("Listing", listing);
}

Verdict listing_verdict(const std::string& name, const RgpIsaResult& result, const RgpIsaKernel* costliest) {
  Verdict verdict{.name = name, .about = "rgp isa", .outcome = "Profiled", .headline = "No wave was followed"};
  const std::vector<const RgpIsaLine*> hottest =
      costliest == nullptr ? std::vector<const RgpIsaLine*>() : costliest->hottest(1);
  if (!hottest.empty()) {
    const RgpIsaLine& line = *hottest.front();
    verdict.headline =
        fmt::format("{} of {} goes to {} at {:#x}{}", percent_text(line.share), costliest->name, line.text,
                    line.address, line.waits_for ? ", which waits for " + line.wait_text() : "");
  }
  verdict.figures = {{"Waves followed", number_text(result.traced_waves)},
                     {"Left out", number_text(result.left_out_waves)}};
  for (const RgpProblem& problem : result.problems)
    verdict.findings += finding_line(Tone::kCaution, problem.rule, problem.message, "Remedy: " + problem.remedy);
  if (!result.problems.empty()) verdict.tone = Tone::kCaution;
  verdict.details = note(result.source_only_note());
  verdict.apply_status(result.status, result.error);
  return verdict;
}

}  // namespace

void add_listings(Page& page, const std::string& name, const RgpIsaResult& result) {
  std::vector<const RgpIsaKernel*> followed = result.followed_kernels();
  Verdict verdict = listing_verdict(name, result, followed.empty() ? nullptr : followed.front());
  if (followed.size() > kMostListedKernels) {
    verdict.details +=
        note(fmt::format("The {} costliest of {} kernels are listed.", kMostListedKernels, followed.size()));
    followed.resize(kMostListedKernels);
  }
  page.add(std::move(verdict));
  size_t room = kMostListingRows;
  for (const RgpIsaKernel* kernel : followed)
    page.add("Instructions", fmt::format("{} in {}", kernel->name, name), kernel_listing(*kernel, room));
}

}  // namespace rackgauge::html
