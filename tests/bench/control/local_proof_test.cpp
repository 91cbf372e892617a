#include "bench/control/local_proof.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "support/scratch_folder.h"

namespace rackgauge::control {
namespace {

const std::string kProvenRun = "0123456789abcdef0123";

// A plain user's client, as thread 40 of a made-up /proc.
bool client_could_list(const std::string& mountinfo, const std::string& status = "Uid:\t1000\nNSpid:\t40\n") {
  const ScratchFolder proc;
  proc.write("self/status", "NSpid:\t7\n");
  proc.write("40/comm", "0123456789abcde\n");
  proc.write("40/status", status);
  proc.write("40/mountinfo", mountinfo);
  return could_list_processes({.procfs = proc.path()}, 40, kProvenRun);
}

TEST(LocalProof, LastsAsLongAsTheNameAndFitsOneRun) {
  const auto name = [] { return SystemFiles().read_proc("thread-self/comm"); };
  const std::string usual = name();
  {
    const LocalProof proof(kProvenRun);
    EXPECT_EQ(name(), "0123456789abcde");
    EXPECT_FALSE(could_list_processes({}, gettid(), "f" + kProvenRun));
  }
  EXPECT_EQ(name(), usual);
  EXPECT_FALSE(could_list_processes({}, gettid(), kProvenRun));
}

TEST(LocalProof, NeedsAProcThatHidesNothing) {
  const std::string open = "23 1 0:5 / /proc rw,nosuid shared:12 - proc proc rw\n";
  const std::string hiding = "31 23 0:6 / /proc rw - proc proc rw,hidepid=invisible\n";
  EXPECT_TRUE(client_could_list(open));
  EXPECT_FALSE(client_could_list(""));
  EXPECT_FALSE(client_could_list(open + hiding));
  EXPECT_FALSE(client_could_list(open + "31 23 0:6 / /proc rw - tmpfs none rw\n"));
  EXPECT_FALSE(client_could_list(open + "31 23 0:6 / /proc/4121 rw - tmpfs none rw\n"));
  EXPECT_FALSE(client_could_list(open, "Uid:\t1000\nNSpid:\t40\t1\n"));
  EXPECT_TRUE(client_could_list(hiding, "Uid:\t0\nNSpid:\t40\nCapEff:\t000001ffffffffff\n"));
  EXPECT_FALSE(client_could_list(hiding, "Uid:\t1000\nNSpid:\t40\nCapEff:\t000001ffffffffff\n"));
}

}  // namespace
}  // namespace rackgauge::control
