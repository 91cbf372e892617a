// The whole document: a verdict for each result, and then the sections.
#pragma once

#include "result/envelope.h"
#include "result/judgement.h"
#include "view/html/widgets.h"

namespace rackgauge::html {

inline constexpr std::string_view kSimulatedWords =
    "Software simulated the link, so the figures say nothing about any hardware.";

struct Verdict {
  // Puts what went wrong first, if the run failed or was interrupted. Call it last.
  void apply_status(Status status, const std::optional<Failure>& error);
  // Takes the tone and the tag from the outcome, if there is one, and lists the findings below the headline.
  void apply_judgement(const Judgement& judgement);

  std::string name;
  std::string about;
  Tone tone = Tone::kPlain;
  std::string outcome = "Measured";
  std::string headline;
  Html answers;  // More lines like the headline.
  Html findings;
  Facts figures;
  Html details;
  std::optional<size_t> colour;  // Of its lines, where results overlay.
};

class Page {
 public:
  void add(Verdict verdict) { verdicts_.push_back(std::move(verdict)); }
  // Parts under one title follow one another, or are chosen from a list by their names if they are many.
  void add(const std::string& title, const std::string& name, Html content);

  std::string new_id() { return fmt::format("view{}", ++ids_); }
  std::string text() const;

 private:
  struct Section {
    std::string title;
    std::vector<View> parts;
  };

  std::vector<Verdict> verdicts_;
  std::vector<Section> sections_;
  size_t ids_ = 0;
};

}  // namespace rackgauge::html
