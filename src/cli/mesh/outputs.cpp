#include "cli/mesh/outputs.h"

#include <fcntl.h>

#include <tuple>

#include "cli/common_options.h"
#include "mesh/judge.h"
#include "view/csv/mesh.h"
#include "view/text/mesh/json.h"
#include "view/text/mesh/summary.h"

namespace rackgauge::cli {
namespace {

// A launcher passes on lines, not a bar. The pause doubles, so that they never fill the screen.
constexpr Nanos kFirstProgress = 5 * kSecond;

// Pipes and devices are the same as nothing.
bool is_a_file(const OutputFile& output, const std::string& name) {
  return !output.is_standard_output() && output.is_same_as(name);
}

}  // namespace

MeshOutputs::MeshOutputs(const Arguments& arguments, const mesh::MeshPlan& plan)
    : plan_(plan),
      json_(output_from(arguments, "--json", FileKind::json("mesh"))),
      csv_(output_from(arguments, "--csv", FileKind::csv("mesh"))),
      journal_name_(arguments.text("--journal").value_or("")),
      keep_journal_(arguments.has("--journal")),
      next_progress_(kFirstProgress) {
  if (const std::optional<OutputFile> journal = output_from(arguments, "--journal", FileKind::json("mesh-journal"));
      journal && !is_a_file(*journal, journal_name_))
    throw usage_error("--journal must be a file", "name one, such as mesh.journal");
  if (!keep_journal_ && json_ && is_a_file(*json_, *arguments.text("--json")))
    journal_name_ = *arguments.text("--json") + ".journal";
  const auto refuse_same = [](const std::optional<OutputFile>& file, const std::string& other, const char* flags) {
    if (file && !other.empty() && file->is_same_as(other))
      throw usage_error(fmt::format("{} name the same file", flags), "give each its own");
  };
  refuse_same(json_, arguments.text("--csv").value_or(""), "--json and --csv");
  refuse_same(json_, journal_name_, "--json and --journal");
  refuse_same(csv_, journal_name_, "--csv and --journal");
}

void MeshOutputs::append_to_journal(const std::function<void(const Sink&)>& produce) {
  if (journal_name_.empty()) return;
  if (!journal_.valid()) journal_ = Fd(open(journal_name_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  const off_t whole_lines = lseek(journal_.get(), 0, SEEK_END);
  try {
    produce([&](std::string_view piece) {
      if (!journal_.valid() || !write_all(journal_.get(), piece))
        throw errno_error(fmt::format("cannot write '{}'", journal_name_), "the run goes on without a journal");
    });
  } catch (const Error& error) {
    messages_.print_error(error);
    std::ignore = ftruncate(journal_.get(), whole_lines);
    journal_name_.clear();
    all_written_ = !keep_journal_;
  }
}

void MeshOutputs::batch_begins(const mesh::Survey& survey, const mesh::Batch& batch) {
  append_to_journal([&](const Sink& sink) {
    if (survey.cells.batches.size() == 1) write_journal_start(plan_, survey, sink);
    write_journal_batch(survey, batch, sink);
  });
  const Nanos elapsed = monotonic_ns() - start_;
  if (elapsed < next_progress_) return;
  next_progress_ = 2 * elapsed;
  messages_.print_if_ready(fmt::format(
      "{} of {} after {}{}\n", survey.finished_rounds, counted(survey.planned_rounds, "round"), format_time(elapsed),
      survey.cells.batches.back().purpose != mesh::Purpose::kScan ? "; retesting" : ""));
}

void MeshOutputs::batch_ended(const mesh::Survey& survey) {
  append_to_journal([&](const Sink& sink) { write_journal_cells(survey, sink); });
}

ExitStatus MeshOutputs::finish(const mesh::Survey& survey) {
  if (survey.failure && survey.failure->kind() == ErrorKind::kUsage) {
    messages_.print_error(*survey.failure);
    return kExitUsage;
  }
  const auto attempt = [&](const std::function<void()>& write) {
    try {
      write();
    } catch (const Error& error) {
      messages_.print_error(error);
      all_written_ = false;
    }
  };
  const Judgement judgement = mesh::judge(survey);
  // The files come first: the launcher may be about to kill us.
  if (json_)
    attempt([&] { json_->write_pieces([&](const Sink& sink) { write_json(plan_, survey, judgement, sink); }); });
  if (csv_) attempt([&] { csv_->write_pieces([&](const Sink& sink) { write_csv(survey, sink); }); });
  const bool output_is_taken = (json_ && json_->is_standard_output()) || (csv_ && csv_->is_standard_output());
  Console table(output_is_taken ? STDERR_FILENO : STDOUT_FILENO);
  table.print(summary_of(plan_, survey, judgement));
  attempt([&] { table.check_written(); });

  if (survey.failure) {
    messages_.print_error(*survey.failure);
    return survey.failure->kind() == ErrorKind::kInterrupted ? kExitInterrupted : kExitFailed;
  }
  if (!all_written_) return kExitFailed;
  if (!keep_journal_ && journal_.valid()) unlink(journal_name_.c_str());
  return exit_status_of(judgement.outcome);
}

}  // namespace rackgauge::cli
