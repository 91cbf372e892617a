#include "cli/old_command.h"

namespace rackgauge::cli {
namespace {

struct OldJob final : Job {
  void complete(Files&) override {}
  void run(Runner&) override {}
  void print(Terminal&) const override {}
  Envelope& envelope() override { return none; }
  ExitStatus exit_status() const override { return kExitDone; }

  Envelope none;
  Arguments arguments;
  ExitStatus (*execute)(const Arguments&) = nullptr;
};

}  // namespace

Command adapt(const OldCommand& old) {
  const CommandInfo info{old.name, old.summary, old.examples, old.runs_a_program};
  return {info, [old, info] {
            auto job = std::make_unique<OldJob>();
            job->info = info;
            job->execute = old.run;
            const auto add = [&](const OldOption& option) {
              job->options
                  .add_action(option.name, option.value, option.help,
                              [to = job.get(), name = option.name](std::string_view text) {
                                to->arguments.add(name, std::string(text));
                              })
                  .with_letter(option.letter)
                  .repeats = option.repeats;
            };
            for (const OptionGroup& group : old.groups) {
              job->options.group(group.title);
              for (const OldOption& option : group.options) add(option);
            }
            if (old.runs_a_program) add({kProgram, "", "", true});
            return job;
          }};
}

const Arguments& old_arguments(Job& job, const std::vector<std::string>& words) {
  Arguments& arguments = dynamic_cast<OldJob&>(job).arguments;
  for (const std::string& word : words) arguments.add(kTyped, word);
  return arguments;
}

bool run_if_old(Job& job, const std::vector<std::string>& words, ExitStatus& status) {
  auto* const old = dynamic_cast<OldJob*>(&job);
  if (old != nullptr) status = old->execute(old_arguments(job, words));
  return old != nullptr;
}

}  // namespace rackgauge::cli
