// The kernel's NFS client and server, from /proc/net/rpc.
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

// The procedures in the kernel's order and node_exporter's spelling. Those that it leaves out are "-".
constexpr std::string_view kNfs2Calls =
    "GetAttr SetAttr Root Lookup ReadLink Read WrCache Write Create Remove Rename Link SymLink MkDir RmDir ReadDir "
    "FsStat";
constexpr std::string_view kNfs3Calls =
    "GetAttr SetAttr Lookup Access ReadLink Read Write Create MkDir SymLink MkNod Remove RmDir Rename Link ReadDir "
    "ReadDirPlus FsStat FsInfo PathConf Commit";
// The two gaps are LayoutGet and GetDeviceInfo, which node_exporter 1.12 has in the opposite order.
constexpr std::string_view kNfs4ClientCalls =
    "Read Write Commit Open OpenConfirm OpenNoattr OpenDowngrade Close Setattr FsInfo Renew SetClientID "
    "SetClientIDConfirm Lock Lockt Locku Access Getattr Lookup LookupRoot Remove Rename Link Symlink Create Pathconf "
    "StatFs ReadLink ReadDir ServerCaps DelegReturn GetACL SetACL FsLocations ReleaseLockowner Secinfo FsidPresent "
    "ExchangeID CreateSession DestroySession Sequence GetLeaseTime ReclaimComplete - - LayoutCommit LayoutReturn "
    "SecinfoNoName TestStateID FreeStateID GetDeviceList BindConnToSession DestroyClientID Seek Allocate DeAllocate "
    "LayoutStats Clone";
constexpr std::string_view kNfs4ServerCalls =
    "- - Access Close Commit Create DelegPurge DelegReturn GetAttr GetFH Link Lock Lockt Locku Lookup LookupRoot "
    "Nverify Open OpenAttr OpenConfirm OpenDgrd PutFH - - Read ReadDir ReadLink Remove Rename Renew RestoreFH SaveFH "
    "SecInfo SetAttr SetClientID SetClientIDConfirm Verify Write RelLockOwner";

// A number by the first word of its line and its place after that.
struct RpcFigure {
  std::string_view line;
  size_t index;
  MetricFamily family;
  Label label;
};

constexpr MetricFamily kNfsPackets{"node_nfs_packets_total", kCounter, "The client's packets"};
constexpr auto kNfsClientFigures = std::to_array<RpcFigure>({
    {"net", 1, kNfsPackets, {"protocol", "udp"}},
    {"net", 2, kNfsPackets, {"protocol", "tcp"}},
    {"net", 3, {"node_nfs_connections_total", kCounter, "Its TCP connections"}},
    {"rpc", 0, {"node_nfs_rpcs_total", kCounter, "Its calls"}},
    {"rpc", 1, {"node_nfs_rpc_retransmissions_total", kCounter, "Calls that it sent again"}},
    {"rpc", 2, {"node_nfs_rpc_authentication_refreshes_total", kCounter, "Times that it refreshed a credential"}},
});

constexpr MetricFamily kNfsdPackets{"node_nfsd_packets_total", kCounter, "The server's packets"};
constexpr MetricFamily kNfsdErrors{"node_nfsd_rpc_errors_total", kCounter, "Calls that it refused"};
constexpr MetricFamily kNfsdRequests{"node_nfsd_requests_total", kCounter, "Its calls of each procedure"};
constexpr auto kNfsServerFigures = std::to_array<RpcFigure>({
    {"rc", 0, {"node_nfsd_reply_cache_hits_total", kCounter, "Repeated calls that its cache answered"}},
    {"rc", 1, {"node_nfsd_reply_cache_misses_total", kCounter, "Calls that were not in its cache"}},
    {"rc", 2, {"node_nfsd_reply_cache_nocache_total", kCounter, "Calls that need no cache"}},
    {"fh", 0, {"node_nfsd_file_handles_stale_total", kCounter, "Stale file handles"}},
    {"io", 0, {"node_nfsd_disk_bytes_read_total", kCounter, "Bytes that it read"}},
    {"io", 1, {"node_nfsd_disk_bytes_written_total", kCounter, "Bytes that it wrote"}},
    {"th", 0, {"node_nfsd_server_threads", kGauge, "Its threads"}},
    {"ra", 0, {"node_nfsd_read_ahead_cache_size_blocks", kGauge, "The size of its read-ahead cache"}},
    {"ra", 11, {"node_nfsd_read_ahead_cache_not_found_total", kCounter, "Misses of that cache"}},
    {"net", 1, kNfsdPackets, {"proto", "udp"}},
    {"net", 2, kNfsdPackets, {"proto", "tcp"}},
    {"net", 3, {"node_nfsd_connections_total", kCounter, "Its TCP connections"}},
    {"rpc", 0, {"node_nfsd_server_rpcs_total", kCounter, "Its calls"}},
    {"rpc", 2, kNfsdErrors, {"error", "fmt"}},
    {"rpc", 3, kNfsdErrors, {"error", "auth"}},
    {"rpc", 4, kNfsdErrors, {"error", "cInt"}},
});

void add_rpc_figures(std::string_view lines, std::span<const RpcFigure> figures, ScrapeContext& in) {
  for (const RpcFigure& figure : figures) {
    const std::optional<double> value = to_number(word_at(figure.index, line_after(figure.line, lines)));
    figure.label.name.empty() ? in.add(figure.family, value) : in.add(figure.family, {figure.label}, value);
  }
}

// `counts` begins with their number, and then has the null procedure, whose name is given apart.
void add_rpc_calls(const MetricFamily& family, std::string_view version, std::string_view null_name,
                   std::string_view names, std::string_view counts, ScrapeContext& in) {
  take_word(counts);
  for (std::string_view name = null_name; !name.empty(); name = take_word(names)) {
    const std::optional<double> count = take_number(counts);
    if (name != "-") in.add(family, {{"method", name}, {"proto", version}}, count);
  }
}

}  // namespace

void read_nfs(ScrapeContext& in) {
  constexpr MetricFamily kRequests{"node_nfs_requests_total", kCounter, "The client's calls of each procedure"};
  const std::string_view client = in.text(in.proc, "net/rpc/nfs");
  add_rpc_figures(client, kNfsClientFigures, in);
  add_rpc_calls(kRequests, "2", "Null", kNfs2Calls, line_after("proc2", client), in);
  add_rpc_calls(kRequests, "3", "Null", kNfs3Calls, line_after("proc3", client), in);
  add_rpc_calls(kRequests, "4", "Null", kNfs4ClientCalls, line_after("proc4", client), in);

  const std::string_view server = in.text(in.proc, "net/rpc/nfsd");
  add_rpc_figures(server, kNfsServerFigures, in);
  add_rpc_calls(kNfsdRequests, "2", "-", kNfs2Calls, line_after("proc2", server), in);
  add_rpc_calls(kNfsdRequests, "3", "-", kNfs3Calls, line_after("proc3", server), in);
  add_rpc_calls(kNfsdRequests, "4", "-", kNfs4ServerCalls, line_after("proc4ops", server), in);
  in.add(kNfsdRequests, {{"method", "WdelegGetattr"}, {"proto", "4"}}, number_after("wdeleg_getattr", server));
}

}  // namespace rackgauge::sources
