#include "mesh/launch/announcements.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <thread>

#include "base/environment.h"
#include "base/output_file.h"
#include "base/text.h"
#include "mesh/launch/mpi_settings.h"
#include "mesh/launcher.h"

namespace rackgauge::mesh {
namespace {

constexpr Nanos kTimeForOutputToLeave = 300 * kMillisecond;
// A launcher that has read the output must still pass it on, and may handle an abort first.
constexpr Nanos kTimeForOutputToTravel = 20 * kMillisecond;

void announce(std::string_view what) {
  if (environment(kLaunchedVariable).empty()) return;
  write_all(STDERR_FILENO, fmt::format("{}{} {}\n", kAnnouncementMark, launched_rank().value_or(0), what));
}

bool is_pipe_with_unread_bytes(int fd) {
  struct stat file {};
  int unread = 0;
  return fstat(fd, &file) == 0 && S_ISFIFO(file.st_mode) && ioctl(fd, FIONREAD, &unread) == 0 && unread > 0;
}

// The line is PMI-1's, as MPI_Abort would send it.
void abort_through_hydra(int status) {
  const std::optional<int> channel = parse_number<int>(environment("PMI_FD"));
  if (!is_under_hydra() || !channel) return;
  // Hydra ends this process too. If that ended first, Hydra would report it as a crash.
  if (write_all(*channel, fmt::format("cmd=abort exitcode={}\n", status))) sleep_for(kSecond);
}

}  // namespace

void announce_life() {
  if (launched_rank() == 0U) announce("alive");
}

void start_heartbeat() {
  if (launched_rank() != 0U || environment(kLaunchedVariable).empty()) return;
  std::thread([] {
    while (true) {
      announce_life();
      sleep_for(kHeartbeatPeriod);
    }
  }).detach();
}

void announce_end(int status) {
  if (status == 0 && launched_rank() != 0U) return;
  announce(std::to_string(status));
  const Deadline deadline = Deadline::after(kTimeForOutputToLeave);
  while ((is_pipe_with_unread_bytes(STDOUT_FILENO) || is_pipe_with_unread_bytes(STDERR_FILENO)) && !deadline.expired())
    sleep_for(kMillisecond);
  sleep_for(kTimeForOutputToTravel);
}

void announce_early_failures() {
  static const pid_t rank_process = getpid();
  const auto at_exit = [](int status, void* /*argument*/) {
    if (status == 0 || getpid() != rank_process) return;
    announce_end(status);
    abort_through_hydra(status);
  };
  if (launched_rank()) on_exit(at_exit, nullptr);
}

}  // namespace rackgauge::mesh
