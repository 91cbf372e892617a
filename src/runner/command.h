// A command is typed options, and a function from a plan to a result. The Runner does everything else.
#pragma once

#include <memory>

#include "base/options.h"
#include "result/envelope.h"
#include "result/judgement.h"
#include "view/text/terminal.h"

namespace rackgauge::cli {

enum ExitStatus : int {
  kExitDone = 0,
  kExitFailed = 1,
  kExitUsage = 2,
  kExitLimitMissed = 3,
  kExitInconclusive = 4,
  kExitInterrupted = 130
};

inline ExitStatus exit_status_of(std::optional<Outcome> outcome) {
  if (outcome == Outcome::kFail) return kExitLimitMissed;
  return outcome == Outcome::kInconclusive ? kExitInconclusive : kExitDone;
}

inline ExitStatus exit_status_of(const Error& error) {
  if (error.kind() == ErrorKind::kUsage) return kExitUsage;
  return error.kind() == ErrorKind::kInterrupted ? kExitInterrupted : kExitFailed;
}

// The files that one command reads and writes. No output may replace an input, another output, or a file of another
// kind, and all that is known before any work is done.
class Files {
 public:
  // `option` is the flag that names it; empty for a positional argument.
  void reads(std::string name, std::string option = {});
  // Throws a usage error if it cannot be written. The file lives as long as this does.
  const OutputFile& writes(const std::string& option, const std::string& name, std::optional<FileKind> kind);

  // Throws a usage error.
  void check() const;
  bool take_standard_output() const;

 private:
  struct Input {
    std::string name;
    std::string option;
  };
  struct Output {
    std::string name;
    std::string option;
    std::optional<FileKind> kind;
    OutputFile file;
  };

  std::vector<Input> inputs_;
  std::deque<Output> outputs_;
};

class Runner;

// A view of the result that a flag sends to a file.
template <typename Result>
struct Output {
  const char* option;
  const char* help;
  FileKind kind;
  void (*write)(const Result& result, const Sink& sink);
  // If it is set and says no, nothing is written, and an older file stays.
  bool (*has_content)(const Result& result) = nullptr;
};

// For a command that has no --json, such as `serve`.
struct NoResult : Envelope {};

// A flag of the tool that a command follows, such as perf, which the command has under another name or not at all.
struct ForeignFlag {
  std::string_view spellings;  // With blanks between: "-j --json-output".
  std::string_view hint;       // What to do without it,
  std::string_view same_as;    // or our name for it.
};

struct CommandInfo {
  std::string name;  // "bench"; or two words, such as "rgp info", for one of a family.
  std::string summary;
  std::string examples;
  // The words after its options go to the option kProgram as they are. The program would inherit our handling of
  // signals, so `run` forks it, or notes what it is to inherit, and then calls set_up_process() itself.
  bool runs_a_program = false;
  bool prints_to_standard_error = false;
  // Its text is a long listing, which is left out, not moved to standard error, when a file takes standard output.
  bool is_listing = false;
  std::span<const ForeignFlag> foreign_flags;  // Only if it runs a program.
};

inline constexpr const char* kProgram = "COMMAND";

template <typename Plan, typename Result>
struct Definition {
  CommandInfo info;
  void (*declare)(Options& options, Plan& plan) = nullptr;
  // Once the options are set: checks them against each other, fills in what follows from them, and names further
  // files. It throws usage errors.
  void (*complete)(Plan& plan, Options& options, Files& files) = nullptr;
  // It fills in `result` as it goes, so that what was measured is kept if it throws.
  void (*run)(const Plan& plan, Result& result, Runner& runner) = nullptr;
  void (*print)(const Result& result, Terminal& terminal) = nullptr;
  std::vector<Output<Result>> outputs;  // Besides --json.
  // For a command whose status is not its outcome's. It is asked only if nothing failed, unless the command
  // runs a program, whose status counts whatever happened.
  ExitStatus (*exit_status)(const Result& result) = nullptr;
  // For a caller to whom statuses mean something else. It is called last, whatever has failed since the options were
  // set, with the status that we would give. An error is in the result.
  int (*answer_caller)(const Plan& plan, const Result& result, ExitStatus status) = nullptr;
};

// One use of a command: a plan and a result, without their types.
class Job {
 public:
  struct FileView {
    std::string option;
    FileKind kind;
    std::function<void(const Sink&)> write;
    std::function<bool()> has_content = [] { return true; };
  };

  virtual ~Job() = default;
  virtual void complete(Files& files) = 0;
  virtual void run(Runner& runner) = 0;
  virtual void print(Terminal& terminal) const = 0;
  virtual Envelope& envelope() = 0;
  virtual ExitStatus exit_status() const = 0;
  virtual int answer_caller(ExitStatus status) const { return status; }

  CommandInfo info;
  Options options;
  std::vector<FileView> file_views;

 protected:
  void add_json_view(std::string_view result_name, const void* result);
  void add_file_view(FileView view, const char* help);
};

struct Command {
  CommandInfo info;
  // Only the command that was chosen declares its options, which for `bench` takes time that `stat` should not pay.
  std::function<std::unique_ptr<Job>()> make_job;
};

template <typename Plan, typename Result>
class TypedJob final : public Job {
 public:
  explicit TypedJob(Definition<Plan, Result> definition) : definition_(std::move(definition)) {
    info = definition_.info;
    definition_.declare(options, plan);
    if constexpr (!std::is_same_v<Result, NoResult>) add_json_view(Result::kName, &result);
    for (const Output<Result>& output : definition_.outputs)
      add_file_view({output.option, output.kind, [this, &output](const Sink& to) { output.write(result, to); },
                     [this, &output] { return output.has_content == nullptr || output.has_content(result); }},
                    output.help);
  }

  void complete(Files& files) override {
    if (definition_.complete != nullptr) definition_.complete(plan, options, files);
  }
  void run(Runner& runner) override { definition_.run(plan, result, runner); }
  void print(Terminal& terminal) const override {
    if (definition_.print != nullptr) definition_.print(result, terminal);
  }
  Envelope& envelope() override { return result; }
  ExitStatus exit_status() const override {
    if (definition_.exit_status != nullptr) return definition_.exit_status(result);
    if constexpr (std::is_base_of_v<Judgement, Result>) return exit_status_of(result.outcome);
    return kExitDone;
  }
  int answer_caller(ExitStatus status) const override {
    return definition_.answer_caller == nullptr ? status : definition_.answer_caller(plan, result, status);
  }

  Plan plan{};
  Result result{};

 private:
  Definition<Plan, Result> definition_;
};

template <typename Plan, typename Result>
Command make_command(const Definition<Plan, Result>& definition) {
  return {definition.info, [definition] { return std::make_unique<TypedJob<Plan, Result>>(definition); }};
}

}  // namespace rackgauge::cli
