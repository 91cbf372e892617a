#include <gmock/gmock.h>
#include <sys/socket.h>

#include <protozero/pbf_writer.hpp>
#include <thread>

#include "base/socket.h"
#include "sources/jobs/gpu_ids.h"
#include "sources/jobs/grpc_call.h"
#include "sources/jobs/pod_resources.h"
#include "sources/jobs/slurm_job.h"
#include "support/scratch_folder.h"

namespace rackgauge::sources {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string slurm_id_in(std::string_view memberships) {
  const std::optional<SlurmCgroup> cgroup = SlurmCgroup::of_memberships(memberships);
  return cgroup ? fmt::format("{}{}", cgroup->number, cgroup->sluid) : "none";
}

TEST(SlurmCgroup, IsFoundInEachOfSlurmsLayouts) {
  EXPECT_EQ(slurm_id_in("9:name=systemd:/system.slice/slurmd.service\n4:cpu,cpuacct:/slurm/uid_5/job_71/step_0"), "71");
  EXPECT_EQ(slurm_id_in("6:freezer:/slurm_node1.ib/uid_0/job_72\n0::/system.slice/slurmd.service"), "72");
  EXPECT_EQ(slurm_id_in("0::/system.slice/slurmstepd.scope/job_73/step_batch/user/task_0"), "73");
  EXPECT_EQ(slurm_id_in("0::/system.slice/node1_slurmstepd.scope/job_74/step_extern/slurm"), "74");
  EXPECT_EQ(slurm_id_in("0::/slurm_jobs.slice/slurmstepd.scope/job_75"), "75");
  EXPECT_EQ(slurm_id_in("0::/../../../../system.slice/slurmstepd.scope/job_76/step_0"), "76");
  EXPECT_EQ(slurm_id_in("0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0"), "sEKNKTV3WPV500");
}

TEST(SlurmCgroup, IsNotForgedByANameElsewhere) {
  for (const char* path : {"/system.slice/slurmstepd.scope/system", "/system.slice/slurmstepd.scope",
                           "/system.slice/slurmstepd.scope/system/job_1", "/system.slice/slurmstepd.scope/job_",
                           "/system.slice/slurmstepd.scope/job_1x", "/system.slice/slurmstepd.scope/sEKNKTV3WPV50",
                           "/system.slice/myslurmstepd.scope/job_1", "/slurm/system", "/slurm/uid_5", "/slurm/job_1",
                           "/user.slice/user-5.slice/user@5.service/app.slice/slurmstepd.scope/job_1",
                           "/user.slice/user-5.slice/user@5.service/slurm/uid_5/job_1",
                           "/user.slice/user-5.slice/user@5.service/a:/slurm/uid_5/job_1",
                           "/system.slice/docker-1.scope/system.slice/slurmstepd.scope/job_1", "/", ""}) {
    EXPECT_EQ(slurm_id_in("0::"s + path), "none") << path;
  }
  EXPECT_EQ(slurm_id_in("0::/system.slice/slurmstepd.scope/job_7/step_0/user/slurmstepd.scope/job_1"), "7");
}

TEST(SlurmJob, TakesItsNumberFromSlurmstepdAndNotFromItsOwnEnvironment) {
  const ScratchFolder root;
  const std::string job = "/system.slice/slurmstepd.scope/sEKNKTV3WPV500";
  root.write("9/cgroup", "0::" + job + "/step_0/user/task_0\n");
  root.write("9/environ", "SLURM_JOB_ID=1\0SLURM_JOB_SLUID=s1\0SLURM_JOB_USER=u\0"s);
  ScrapeContext in({.sysfs = root.path(), .procfs = root.path()});
  const auto ids = [&] {
    const SlurmJob found = SlurmJob::of_process("9", in);
    return std::tuple(found.id, found.sluid, found.user);
  };
  EXPECT_EQ(ids(), std::tuple("sEKNKTV3WPV500", "sEKNKTV3WPV500", "u"));
  // The first step's slurmstepd has just ended.
  root.write("fs/cgroup" + job + "/step_0/slurm/cgroup.procs", "7\n");
  root.write("fs/cgroup" + job + "/step_batch/slurm/cgroup.procs", "8\n9\n");
  root.write("8/cmdline", "slurmstepd: [4711.batch stepmgr]\0\0"s);
  EXPECT_EQ(ids(), std::tuple("4711", "sEKNKTV3WPV500", "u"));
}

TEST(NvidiaDeviceId, LeadsToTheGpuInEachPluginsForm) {
  const std::vector<NvidiaIdentity> gpus = {{"GPU-a", 2, {}}, {"GPU-b", 0, {"MIG-c", "MIG-d"}}, {}};
  constexpr int kUnknownGpu = -1;
  constexpr int kNoGpu = -2;
  const std::vector<std::tuple<const char*, const char*, int>> cases = {
      {"nvidia.com/gpu", "GPU-b", 1},
      {"nvidia.com/gpu.shared", "GPU-a::3", 0},
      {"nvidia.com/a100", "GPU-b", 1},
      {"nvidia.com/mig-1g.10gb", "MIG-d", 1},
      {"nvidia.com/mig-1g.10gb.shared", "MIG-c::0", 1},
      {"nvidia.com/gpu", "MIG-GPU-b/7/0", 1},
      {"nvidia.com/gpu", "nvidia2", 0},
      {"nvidia.com/gpu", "nvidia0/gi7/vgpu1", 1},
      {"nvidia.com/gpu", "2", 2},
      {"nvidia.com/mig-1g.10gb", "1:0", 1},
      {"gpu.nvidia.com", "gpu-2", 0},
      {"gpu.nvidia.com", "gpu-0-mig-1g10gb-19-0", 1},
      {"nvidia.com/gpu", "GPU-a-1", kUnknownGpu},
      {"nvidia.com/gpu", "nvidia1", kUnknownGpu},
      {"nvidia.com/gpu", "3", kUnknownGpu},
      {"nvidia.com/gpu", "0000:01:00.0", kNoGpu},
      {"nvidia.com/gpu", "", kNoGpu},
      {"nvidia.com/rdma_shared", "0", kNoGpu},
      {"rdma/hca", "1", kNoGpu},
      {"gpu.nvidia.com", "gpu-vfio-0", kNoGpu},
  };
  for (const auto& [resource, device, expected] : cases) {
    const std::optional<NvidiaDeviceId> id = NvidiaDeviceId::parse(resource, device);
    const std::optional<size_t> index = id ? id->find_in(gpus) : std::nullopt;
    EXPECT_EQ(index ? static_cast<int>(*index) : (id ? kUnknownGpu : kNoGpu), expected) << resource << ' ' << device;
  }
}

TEST(NvidiaDirectory, WaitsOnlyForASourceThatHasYetToAnswer) {
  NvidiaDirectory directory;
  EXPECT_TRUE(directory.gpus(Deadline::after(kHour)).empty());
  directory.expect_gpus();
  EXPECT_TRUE(directory.gpus(Deadline::after(0)).empty());
  std::thread source([&] { directory.publish({{"GPU-a", 0, {}}}); });
  EXPECT_EQ(directory.gpus(Deadline::after(kHour)).size(), 1);
  source.join();
}

std::string proto_field(uint32_t number, const std::string& content) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_string(number, content);
  return bytes;
}

std::string pod_with_devices(const std::string& devices) {
  return proto_field(1, proto_field(3, proto_field(2, proto_field(1, "a/b") + devices)));
}

TEST(PodResources, ReadsFieldsInAnyOrderAndPassesOverOthers) {
  const std::string devices = proto_field(2, proto_field(2, "y") + proto_field(2, "x") + proto_field(1, "a/b"));
  // Field 1 as a number, where a name belongs, and the unknown field 15.
  const std::string others = "\x08\x07" + proto_field(15, "new");
  const std::string container = devices + devices + proto_field(1, "main") + others;
  const std::string message = proto_field(1, proto_field(3, container) + proto_field(2, "ns") + proto_field(1, "pod")) +
                              proto_field(1, "") + others;
  const PodResources resources = PodResources::parse(message);
  EXPECT_EQ(resources.pods, 2);
  ASSERT_EQ(resources.grants.size(), 1);
  const DeviceGrant& grant = resources.grants.front();
  EXPECT_EQ(std::tie(grant.pod_namespace, grant.pod, grant.container, grant.resource),
            std::tuple("ns", "pod", "main", "a/b"));
  EXPECT_THAT(grant.devices, ElementsAre("x", "y"));
  EXPECT_THROW(PodResources::parse(message.substr(0, 10)), Error);
}

TEST(PodResources, RefusesWhatIsBeyondALimit) {
  const auto repeated = [](const std::string& piece, size_t count) {
    std::string all;
    while (count-- > 0) all += piece;
    return all;
  };
  const std::string device = proto_field(2, "x");
  const auto named = [](size_t size) { return proto_field(1, proto_field(1, std::string(size, 'n'))); };
  EXPECT_EQ(PodResources::parse(repeated(pod_with_devices(device), 4096)).grants.size(), 4096);
  EXPECT_THROW(PodResources::parse(repeated(pod_with_devices(device), 4097)), Error);
  EXPECT_THROW(PodResources::parse(pod_with_devices(repeated(device, (1 << 20) + 1))), Error);
  EXPECT_EQ(PodResources::parse(named(512)).pods, 1);
  EXPECT_THROW(PodResources::parse(named(513)), Error);
}

// A frame of RFC 9113, of less than 256 bytes.
std::string http2_frame(char type, char flags, char stream, const std::string& payload) {
  return std::string{0, 0, static_cast<char>(payload.size()), type, flags, 0, 0, 0, stream} + payload;
}

// Calls a server that sends these frames after its settings, and then nothing more.
GrpcReply reply_from(const std::string& frames, bool hangs_up = true) {
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  const Fd client(ends[0]);
  const Fd server(ends[1]);
  send_all(server, http2_frame(4, 0, 0, "") + frames, Deadline::after(0));
  if (hangs_up) shutdown(server.get(), SHUT_RDWR);
  return call_grpc(client, "/a.B/C", Deadline::after(hangs_up ? kMinute : kMillisecond));
}

TEST(GrpcCall, TakesNoPartOfAnAnswerForTheWhole) {
  // In HPACK, 0x88 is the status 200 and 0x8d is 404.
  const std::string headers = http2_frame(1, 4, 1, "\x88");
  const std::string trailers = http2_frame(1, 5, 1, "\0\x0bgrpc-status\x01"s + "0");
  const auto data = [](const std::string& bytes) { return http2_frame(0, 0, 1, bytes); };
  const std::string message = data("\0\0\0\0\2hi"s);
  EXPECT_EQ(reply_from(headers + data("\0\0\0"s) + data("\0\2hi"s) + trailers).message, "hi");

  const std::map<std::string, std::string> broken = {
      {"no trailers", headers + message},
      {"no status", headers + message + http2_frame(0, 1, 1, "")},
      {"a reset", headers + message + http2_frame(3, 0, 1, "\0\0\0\2"s)},
      {"a GOAWAY", http2_frame(7, 0, 0, std::string(8, '\0'))},
      {"no message", headers + trailers},
      {"half a message", headers + data("\0\0\0\0\2h"s) + trailers},
      {"two messages", headers + message + message + trailers},
      {"compression", headers + data("\1\0\0\0\2hi"s) + trailers},
      {"status 404", http2_frame(1, 4, 1, "\x8d") + message + trailers},
      {"HTTP/1", "HTTP/1.1 400 Bad Request\r\n\r\n"},
  };
  for (const auto& [fault, frames] : broken) EXPECT_THROW(reply_from(frames), Error) << fault;
  EXPECT_THAT([&] { reply_from(headers, false); },
              testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::kTimeout)));
}

}  // namespace
}  // namespace rackgauge::sources
