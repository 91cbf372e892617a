#include "view/html/page.h"

#include "base/version.h"
#include "view/html/assets.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostPartsInARow = 3;
constexpr size_t kMostFullVerdicts = 4;

Html keyed_name(const Verdict& verdict) {
  return markup("<b>{}{}</b>", verdict.colour ? key(*verdict.colour) : Html(), verdict.name);
}

Html card_of(const Verdict& verdict) {
  return markup("<div class=\"verdict {}\"><div class=\"about\">{}{}<span>{}</span></div><h2>{}</h2>{}{}{}{}</div>\n",
                class_of(verdict.tone), tag(verdict.tone, verdict.outcome), keyed_name(verdict), verdict.about,
                verdict.headline,
                verdict.answers.empty() ? Html() : markup(R"(<div class="answers">{}</div>)", verdict.answers),
                verdict.findings, list_of(verdict.figures, "figures"), verdict.details);
}

Html html_of(std::vector<Verdict> verdicts) {
  Html cards;
  // What went wrong comes first. A few healthy results keep their order, since it may mean before and after.
  const Tone best = verdicts.size() > kMostFullVerdicts ? Tone::kPlain : Tone::kGood;
  std::ranges::stable_sort(verdicts, {}, [&](const Verdict& verdict) { return std::min(verdict.tone, best); });
  for (const Verdict& verdict : verdicts) cards += card_of(verdict);
  if (verdicts.size() <= kMostFullVerdicts) return cards;
  Table table({"Outcome", "*Result", "*Verdict"}, verdicts.size());
  for (const Verdict& verdict : verdicts)
    table.add({tag(verdict.tone, verdict.outcome), keyed_name(verdict), verdict.headline});
  return markup("<section><h2>{} results, the worst first</h2>{}{}</section>", verdicts.size(), table.html(),
                folded("Each verdict in full", cards));
}

Html html_of(const std::vector<View>& parts) {
  if (parts.size() > kMostPartsInARow) return markup(R"(<div class="parts">{}</div>)", picker(parts, 0));
  Html all;
  for (const View& part : parts)
    all += parts.size() == 1 ? part.content : markup(R"(<h3 class="part">{}</h3>{})", part.label, part.content);
  return all;
}

Html built_in(std::string_view name) { return Html::verbatim(std::string(asset(name))); }

Html scripts() {
  Html all;
  if (has_charts())
    all += markup("<!--\n{}-->\n<script>{}</script>\n", built_in("chart_licence.txt"), built_in(kChartLibrary));
  for (const char* name : {"units.js", "plot.js", "heat_map.js", "flame.js", "page.js"})
    all += markup("<script>{}</script>\n", built_in(name));
  return all;
}

}  // namespace

void Verdict::apply_status(Status status, const std::optional<Failure>& error) {
  if (status == Status::kOk) return;
  const bool interrupted = status == Status::kInterrupted;
  const Failure failure = error.value_or(Failure());
  // A limit that was missed before the interruption stays missed.
  if (!interrupted || tone != Tone::kBad) {
    tone = interrupted ? Tone::kCaution : Tone::kBad;
    outcome = interrupted ? "Interrupted" : "Failed";
  }
  Html first = paragraph(failure.hint.empty() ? "" : "Hint: " + failure.hint);
  first += paragraph(headline.empty() ? "" : "Until then: " + headline);
  answers = first += answers;
  if (interrupted && failure.message.starts_with("interrupted")) {
    headline = 'I' + failure.message.substr(1);
    return;
  }
  const std::string phase(failure.phase ? name_of(kPhases, *failure.phase) : "");
  const bool names_phase = failure.message.find(phase) != std::string::npos;
  headline = joined({joined({outcome, names_phase ? "" : phase}, " in "), failure.message}, ": ");
}

void Verdict::apply_judgement(const Judgement& judgement) {
  for (const Finding& finding : judgement.findings) {
    const Tone level = std::array{Tone::kBad, Tone::kCaution, Tone::kPlain}.at(static_cast<size_t>(finding.severity));
    findings += finding_line(level, finding.waived ? finding.code + ", waived" : finding.code, finding.message,
                             markup("Remedy: {}.", finding.remedy));
    if (level != Tone::kPlain && tone == Tone::kPlain) tone = Tone::kCaution;
  }
  if (!judgement.outcome) return;
  const auto index = static_cast<size_t>(*judgement.outcome);
  tone = std::array{Tone::kGood, Tone::kCaution, Tone::kBad}.at(index);
  outcome = std::array{"Pass", "Inconclusive", "Fail"}.at(index);
}

void Page::add(const std::string& title, const std::string& name, Html content) {
  if (content.empty()) return;
  auto section = std::ranges::find(sections_, title, &Section::title);
  if (section == sections_.end()) section = sections_.insert(section, {title});
  section->parts.push_back({new_id(), name, std::move(content)});
}

std::string Page::text() const {
  Html links;
  Html body;
  for (size_t number = 1; const Section& section : sections_) {
    links += markup(R"(<a href="#section{}">{}</a> )", number, section.title);
    body += markup("<section id=\"section{}\"><h2>{}</h2>\n{}</section>\n", number++, section.title,
                   html_of(section.parts));
  }
  const bool several = verdicts_.size() > 1;
  const std::string title =
      verdicts_.size() == 1 ? verdicts_.front().name : fmt::format("{} results", verdicts_.size());
  return markup(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{} - rackgauge</title>
<style>{}</style>
</head>
<body>
<header><h1>rackgauge report</h1><nav>{}</nav></header>
<div id="verdict" class="{}">{}</div>
{}{}<noscript><p>The charts need scripts, which are off here. Save the page, and open it in a browser.</p></noscript>
<footer>Written by rackgauge {}. This page is self-contained, and uses no network.</footer>
{}</body>
</html>
)",
                title, built_in("page.css"), links, several ? "several" : "one", html_of(verdicts_), body,
                paragraph(has_charts() ? "" : "There are no charts, since this rackgauge was built without Chart.js."),
                kVersionText, scripts())
      .source();
}

}  // namespace rackgauge::html
