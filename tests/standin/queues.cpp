// Making, joining and deleting queues and jetties.
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "standin/objects.h"

namespace rackgauge::urma {
namespace {

Order order_in(Mode mode, uint32_t bits) {
  if (const auto order = static_cast<Order>(bits & 0xff); order != Order::kByMode) return order;
  if (mode == Mode::kRm) return Order::kInitiator;
  return mode == Mode::kRc ? Order::kLayer : Order::kNone;
}

bool goes_with(Mode mode, Order order) {
  if (mode == Mode::kRc) return order != Order::kInitiator;
  return order == (mode == Mode::kRm ? Order::kInitiator : Order::kNone);
}

std::string inbox_name(uint32_t number) {
  return "stand-in-jetty" + (number < kFirstFreeJettyNumber ? '-' + std::to_string(number) : "");
}

// A jetty with a chosen number listens on a socket of that name, only so that others can learn its process.
class Beacon {
 public:
  explicit Beacon(const JettyId& id) {
    const std::string name = inbox_name(id.number) + '-' + std::to_string(id.eid[14] << 8 | id.eid[15]);
    name.copy(&address_.sun_path[1], name.size());
  }
  Beacon(const Beacon&) = delete;
  Beacon& operator=(const Beacon&) = delete;
  ~Beacon() { close(socket_); }

  bool light() { return bind(socket_, address(), sizeof address_) == 0 && listen(socket_, SOMAXCONN) == 0; }

  pid_t owner() {
    ucred peer{};
    socklen_t length = sizeof peer;
    if (connect(socket_, address(), sizeof address_) == 0) getsockopt(socket_, SOL_SOCKET, SO_PEERCRED, &peer, &length);
    return peer.pid;
  }

 private:
  const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&address_); }

  sockaddr_un address_{.sun_family = AF_UNIX};
  int socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
};

std::mutex beacons_mutex;
std::map<const Jetty*, Beacon> beacons;

std::unique_ptr<SharedFile> find_inbox(const JettyId& id) {
  const std::string name = inbox_name(id.number);
  if (id.number >= kFirstFreeJettyNumber) {
    return SharedFile::open(static_cast<pid_t>(id.address_space), std::to_string(id.number - kFirstFreeJettyNumber),
                            name);
  }
  const pid_t owner = Beacon(id).owner();
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(owner) + "/fd", ignored)) {
    if (auto file = SharedFile::open(owner, entry.path().filename(), name)) return file;
  }
  errno = ENOENT;
  return nullptr;
}

uint32_t word_of(const RemoteJetty* description, size_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, reinterpret_cast<const std::byte*>(description) + offset, sizeof word);
  return word;
}

// One, or two if sends and receives complete in different queues.
std::set<CompletionQueue*> completion_queues_of(const JettyOptions& options) {
  return {options.send.completions, options.receive_queue->options.completions};
}

const char* fault_in(const JettyOptions& options, Order order) {
  const SendQueueOptions& send = options.send;
  if ((options.flags & JettyOptions::kSharedReceiveQueue) == 0 || options.receive_queue == nullptr)
    return "a UB jetty has a shared receive queue";
  if (send.completions == nullptr) return "a jetty has a completion queue";
  if (send.mode != options.receive_queue->options.mode || order != options.receive_queue->order ||
      !goes_with(send.mode, order)) {
    return "a jetty's mode and order suit each other, and equal its receive queue's";
  }
  if (send.depth == 0 || send.depth > kDeepestQueue || send.inline_bytes > kMostInline || send.max_sge > kMaxSge ||
      send.max_remote_sge > 1 || send.priority > kHighestPriority || send.ack_timeout > 31 || send.rnr_retry > 7) {
    return "a jetty keeps within the device's limits";
  }
  return nullptr;
}

Status bind_to(Jetty* jetty, TargetJetty* target, bool activated_by_caller) {
  auto* local = static_cast<LocalJetty*>(jetty);
  if (local->options.send.mode != Mode::kRc || target->mode != Mode::kRc || local->order != target->order) {
    return broken("only RC jetties of one order are bound", EPERM);
  }
  if (target->activated_by_caller != activated_by_caller)
    return broken("a target is bound the way that it was imported", EINVAL);
  if (local->bound != nullptr) return local->bound == target ? EEXIST : broken("an RC jetty has one peer", EINVAL);
  local->bound = target;
  ++target->bindings;
  return 0;
}

}  // namespace

extern "C" {

EventChannel* urma_create_jfce(Context* context) { return new EventChannel{Child(context)}; }

Status urma_delete_jfce(EventChannel* events) {
  if (!events->queues.empty()) return broken("an event channel outlives its completion queue", kGeneralFailure);
  delete events;
  return 0;
}

CompletionQueue* urma_create_jfc(Context* context, CompletionQueueOptions* options) {
  if (options->depth == 0 || options->depth > kDeepestCompletionQueue) {
    return broken("a completion queue keeps within the device's limit", EINVAL), nullptr;
  }
  const uint32_t depth = options->depth * context->ports();
  auto* queue = new CompletionQueue{Child(context), options->events, depth,
                                    (options->flags & CompletionQueueOptions::kInline) != 0,
                                    std::vector<Record>(std::bit_ceil(depth))};
  if (options->events != nullptr) options->events->queues.push_back(queue);
  trace("completion queue of " + std::to_string(options->depth) + " flags " + std::to_string(options->flags));
  return queue;
}

Status urma_delete_jfc(CompletionQueue* queue) {
  if (queue->users > 0) return broken("a completion queue outlives the queues that use it", EBUSY);
  if (queue->unacknowledged != 0) return broken("every event is acknowledged", EBUSY);
  if (queue->events != nullptr) std::erase(queue->events->queues, queue);
  delete queue;
  return 0;
}

ReceiveQueue* urma_create_jfr(Context* context, ReceiveQueueOptions* options) {
  if (options->completions == nullptr || options->depth == 0 || options->depth > kDeepestQueue ||
      options->max_sge > 1) {
    return broken("a receive queue has a completion queue, and keeps within the device's limits", EINVAL), nullptr;
  }
  ++options->completions->users;
  trace("receive queue of " + std::to_string(options->depth));
  return new ReceiveQueue{Child(context), *options,
                          order_in(options->mode, options->flags >> ReceiveQueueOptions::kOrderShift)};
}

Status urma_delete_jfr(ReceiveQueue* queue) {
  if (queue->users > 0) return broken("a receive queue outlives its jetties", EBUSY);
  --queue->options.completions->users;
  delete queue;
  return 0;
}

Jetty* urma_create_jetty(Context* context, JettyOptions* options) {
  const SendQueueOptions& send = options->send;
  const Order order = order_in(send.mode, send.flags >> SendQueueOptions::kOrderShift);
  if (const char* rule = fault_in(*options, order)) return broken(rule, EINVAL), nullptr;
  if (settings.no_jetty) return refuse("the device has no jetty left", ENOSPC), nullptr;
  if (settings.separate_completions && completion_queues_of(*options).size() == 1)
    return refuse("sends and receives do not share a completion queue", EINVAL), nullptr;
  const bool chosen = options->number != 0;
  std::unique_ptr<SharedFile> file = SharedFile::create(inbox_name(chosen ? options->number : kFirstFreeJettyNumber),
                                                        Inbox::bytes_for(context->ports()));
  if (!file) return nullptr;
  const JettyId id{context->eid, static_cast<uint32_t>(getpid()),
                   chosen ? options->number : kFirstFreeJettyNumber + file->fd};
  std::unique_ptr<LocalJetty> jetty(new LocalJetty{{context, id}, Child(context), *options, order, std::move(file)});
  jetty->inbox().mode = send.mode;
  jetty->inbox().order = order;
  jetty->inbox().is_bond = context->is_bond;
  jetty->inbox().open = true;
  if (chosen) {
    const std::scoped_lock lock(beacons_mutex);
    if (!beacons.try_emplace(jetty.get(), id).first->second.light())
      return beacons.erase(jetty.get()), errno = EEXIST, nullptr;
  }
  ++options->receive_queue->users;
  ++send.completions->users;
  for (CompletionQueue* queue : completion_queues_of(*options)) queue->jetties.push_back(jetty.get());
  trace("jetty of " + std::to_string(send.depth) + " mode " + std::to_string(static_cast<int>(send.mode)) +
        " priority " + std::to_string(send.priority) + " inline " + std::to_string(send.inline_bytes) + " timeout " +
        std::to_string(send.ack_timeout) + " flags " + std::to_string(send.flags));
  return jetty.release();
}

Status urma_delete_jetty(Jetty* jetty) {
  auto* local = static_cast<LocalJetty*>(jetty);
  if (local->bound != nullptr) return broken("a jetty is unbound before it is deleted", EPERM);
  if (std::ranges::any_of(local->ports, [](const SendQueue& port) { return !port.work.empty(); }))
    return broken("a jetty is drained before it is deleted", EBUSY);
  local->inbox().open = false;
  --local->options.receive_queue->users;
  --local->options.send.completions->users;
  for (CompletionQueue* queue : completion_queues_of(local->options)) std::erase(queue->jetties, local);
  const std::scoped_lock lock(beacons_mutex);
  beacons.erase(jetty);
  delete local;
  return 0;
}

Status urma_get_rjetty(Jetty* jetty, RemoteJetty** description, uint32_t* length) {
  const auto* local = static_cast<LocalJetty*>(jetty);
  *length = kAbi2606.remote_jetty_size;
  *description = static_cast<RemoteJetty*>(std::calloc(1, *length));
  **description = {.id = jetty->id, .mode = local->options.send.mode, .type = kTargetIsJetty};
  const uint32_t flags = static_cast<uint32_t>(local->order) << RemoteJetty::kOrderShift;
  std::memcpy(reinterpret_cast<std::byte*>(*description) + kAbi2606.remote_jetty_flags, &flags, sizeof flags);
  return 0;
}

void urma_put_rjetty(RemoteJetty* description) { std::free(description); }

TargetJetty* urma_import_jetty_ex(Context* context, RemoteJetty* description, uint32_t* /*token*/, ActivePath* path) {
  const auto type = static_cast<PathType>(word_of(description, kAbi2606.remote_jetty_path_type));
  const Order order =
      order_in(description->mode, word_of(description, kAbi2606.remote_jetty_flags) >> RemoteJetty::kOrderShift);
  if (type == (description->mode == Mode::kUm ? PathType::kRtp : PathType::kUtp) ||
      description->type != kTargetIsJetty) {
    return broken("UM does not run on RTP, nor the reliable modes on UTP", EINVAL), nullptr;
  }
  if (path == nullptr && (word_of(description, kAbi2606.remote_jetty_flags) & RemoteJetty::kSharedPath) != 0)
    return broken("urma_import_jetty does not share a transport path", EINVAL), nullptr;
  if (path != nullptr && (path->handle == 0 || (type == PathType::kRtp && path->peer_handle == 0))) {
    return broken("an RTP path is activated with both ends' handles", EINVAL), nullptr;
  }
  std::unique_ptr<SharedFile> file = find_inbox(description->id);
  if (!file) return nullptr;
  std::unique_ptr<TargetJetty> target(
      new TargetJetty{Child(context), description->mode, order, type, path != nullptr, std::move(file)});
  if (target->inbox().mode != target->mode || target->inbox().order != order) {
    return broken("a jetty is imported with its own mode and order", EINVAL), nullptr;
  }
  if (target->inbox().is_bond != context->is_bond || target->file->bytes.size() != Inbox::bytes_for(context->ports()))
    return broken("a bond's jetty is imported by a bond with the same ports", EINVAL), nullptr;
  trace("import on path type " + std::to_string(static_cast<int>(type)) + (path != nullptr ? ", activated" : ""));
  return target.release();
}

TargetJetty* urma_import_jetty(Context* context, RemoteJetty* description, uint32_t* token) {
  return urma_import_jetty_ex(context, description, token, nullptr);
}

Status urma_unimport_jetty(TargetJetty* target) {
  if (target->bindings > 0) return broken("a target is unbound before it is unimported", EPERM);
  delete target;
  return 0;
}

Status urma_bind_jetty(Jetty* jetty, TargetJetty* target) { return bind_to(jetty, target, false); }
Status urma_bind_jetty_ex(Jetty* jetty, TargetJetty* target, ActivePath* /*path*/) {
  return bind_to(jetty, target, true);
}

Status urma_unbind_jetty(Jetty* jetty) {
  TargetJetty* target = std::exchange(static_cast<LocalJetty*>(jetty)->bound, nullptr);
  if (target == nullptr) return broken("only a bound jetty is unbound", EINVAL);
  --target->bindings;
  return 0;
}

Status urma_advise_jetty(Jetty* /*jetty*/, TargetJetty* /*target*/) { return 0; }
Status urma_unadvise_jetty(Jetty* /*jetty*/, TargetJetty* /*target*/) { return 0; }
}

}  // namespace rackgauge::urma
