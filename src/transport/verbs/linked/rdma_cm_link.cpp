
#include "base/crypto.h"
#include "base/wait.h"
#include "transport/blob.h"
#include "transport/verbs/linked/queue_pairs.h"

namespace rackgauge::verbs {
namespace {

constexpr int kResolveMilliseconds = 2000;
constexpr Nanos kLongestEventWait = 4 * kSecond;

// Where the responder listens.
struct ListenerInfo {
  std::string host;
  uint16_t port = 0;
  std::string secret;
  RACKGAUGE_FIELDS(host, port, secret)
};

void check(int status, std::string_view action) {
  if (status != 0) throw errno_error(fmt::format("librdmacm cannot {}", action), kManagerHint);
}

Address numeric_address(const std::string& host, uint16_t port) {
  return Address::resolve(host, port, Deadline::after(0)).front();
}

// A RoCE GID is an IP address. InfiniBand has one only through IPoIB, which the control connection must then use.
Address local_address(const Path& path, const Peer& peer) {
  std::string text = format_gid(path.ours.address);
  if (path.ours.type == Gid::Type::kInfiniBand || IN6_IS_ADDR_LINKLOCAL(&path.ours.address)) {
    const std::optional<Address> control = peer.local_address();
    if (!control) throw Error("librdmacm needs an IP address on the adapter", kManagerHint);
    text = control->host();
  }
  constexpr std::string_view kMapped = "::ffff:";
  return numeric_address(text.starts_with(kMapped) ? text.substr(kMapped.size()) : text, 0);
}

sockaddr* for_library(const Address& address) { return const_cast<sockaddr*>(address.get()); }

}  // namespace

RdmaCmLink::RdmaCmLink(const Port& port, const Path& path, const TransportOptions& options, Role role, Peer& peer)
    : device_(port.device()),
      service_type_(options.number("tclass")),
      local_(local_address(path, peer)),
      channel_(manager_.create_event_channel(), manager_.destroy_event_channel) {
  check(channel_ ? 0 : -1, "start");
  if (role == Role::kInitiator) {
    const auto theirs = from_blob<ListenerInfo>(peer.exchange(""));
    listener_ = numeric_address(theirs.host, theirs.port);
    secret_ = theirs.secret;
    return;
  }
  rdma_cm_id* id = new_id();
  check(manager_.bind_addr(id, for_library(local_)), "bind to " + local_.host());
  check(manager_.listen(id, 1), "listen");
  secret_ = random_hex();
  peer.exchange(to_json(ListenerInfo{local_.host(), ntohs(manager_.get_src_port(id)), secret_}));
}

rdma_cm_id* RdmaCmLink::new_id() {
  rdma_cm_id* id = nullptr;
  check(manager_.create_id(channel_.get(), &id, nullptr, RDMA_PS_TCP), "create an identifier");
  ids_.emplace_back(id, manager_.destroy_id);
  if (service_type_)
    check(manager_.set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &*service_type_, 1), "set the type of service");
  return id;
}

RdmaCmLink::Event RdmaCmLink::expect(rdma_cm_event_type type) const {
  if (!wait_readable(channel_->fd, Deadline::after(kLongestEventWait))) {
    throw Error(fmt::format("librdmacm did not reach {} in time", manager_.event_str(type)), kManagerHint,
                ErrorCode::kTimeout);
  }
  rdma_cm_event* taken = nullptr;
  check(manager_.get_cm_event(channel_.get(), &taken), "read an event");
  Event event(taken, manager_.ack_cm_event);
  if (event->event == type) return event;
  const bool no_path = event->event == RDMA_CM_EVENT_ADDR_ERROR || event->event == RDMA_CM_EVENT_ROUTE_ERROR ||
                       event->event == RDMA_CM_EVENT_UNREACHABLE;
  throw Error(fmt::format("librdmacm gave {} (status {}) in place of {}", manager_.event_str(event->event),
                          event->status, manager_.event_str(type)),
              kManagerHint, no_path ? ErrorCode::kUnreachable : ErrorCode::kOther);
}

void RdmaCmLink::check_device(const rdma_cm_id* id) const {
  if (id->verbs->device->name == device_) return;
  throw Error(fmt::format("librdmacm routes {} through {}, not {}", local_.host(), id->verbs->device->name, device_),
              "choose that device, or reach the peer by its address on this one");
}

void RdmaCmLink::advance(rdma_cm_id* id, const Modify& modify) const {
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    ibv_qp_attr attributes{.qp_state = state};
    int mask = 0;
    check(manager_.init_qp_attr(id, &attributes, &mask), "work out a queue pair's attributes");
    modify(attributes, mask);
  }
}

// An empty exchange follows each point at which one end could fail alone, so that the other end hears the cause.
void RdmaCmLink::connect(rdma_conn_param parameters, Role role, Peer& peer, const Modify& modify) {
  if (role == Role::kInitiator) {
    rdma_cm_id* id = new_id();
    check(manager_.resolve_addr(id, for_library(local_), for_library(*listener_), kResolveMilliseconds),
          "resolve " + listener_->host());
    expect(RDMA_CM_EVENT_ADDR_RESOLVED);
    check_device(id);
    check(manager_.resolve_route(id, kResolveMilliseconds), "find a route to " + listener_->host());
    expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
    parameters.private_data = secret_.data();
    parameters.private_data_len = secret_.size();
    check(manager_.connect(id, &parameters), "connect");
    peer.exchange("");
    peer.exchange("");
    expect(RDMA_CM_EVENT_CONNECT_RESPONSE);
    advance(id, modify);
    check(manager_.establish(id), "finish connecting");
    return;
  }
  peer.exchange("");
  Event request = expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  rdma_cm_id* id = ids_.emplace_back(request->id, manager_.destroy_id).get();
  const rdma_conn_param& asked = request->param.conn;
  if (asked.private_data_len < secret_.size() ||
      !secrets_equal({static_cast<const char*>(asked.private_data), secret_.size()}, secret_)) {
    throw Error("a connection through librdmacm did not belong to this run");
  }
  request.reset();
  check_device(id);
  advance(id, modify);
  check(manager_.accept(id, &parameters), "accept");
  peer.exchange("");
  expect(RDMA_CM_EVENT_ESTABLISHED);
}

}  // namespace rackgauge::verbs
