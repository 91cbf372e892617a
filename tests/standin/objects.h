// Registered memory is swapped for a shared file, which another process opens through /proc. So one-sided
// requests are plain copies. A send waits in the target's inbox until the target polls with a receive posted.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "standin/settings.h"
#include "transport/urma/functions.h"

namespace rackgauge::urma {

inline constexpr uint32_t kLargestSend = 64 << 10;
inline constexpr uint32_t kMtu = 4096;  // Also the largest send of CTP.
inline constexpr uint32_t kMostInline = 208;
inline constexpr uint32_t kMaxSge = 13;
inline constexpr uint32_t kDeepestQueue = 32768;
inline constexpr uint32_t kDeepestCompletionQueue = 1 << 20;
inline constexpr uint32_t kFirstFreeJettyNumber = 1 << 16;  // Above it, a jetty's number gives its descriptor.
inline constexpr uint8_t kFirstCtpPriority = 6;             // Those below are RTP's.

// A file in memory, mapped whole.
class SharedFile {
 public:
  // Null, with errno set, on failure.
  static std::unique_ptr<SharedFile> create(const std::string& name, size_t bytes);
  static std::unique_ptr<SharedFile> open(pid_t owner, const std::string& fd, const std::string& name);
  SharedFile(int descriptor, size_t length);
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile();

  int fd;
  std::span<std::byte> bytes;
};

struct Context {
  DeviceHandle* device;
  Eid eid;
  bool is_bond;
  bool bonding_unset = is_bond;
  std::atomic<int> children = 0;
};

// Every object keeps its context alive.
class Child {
 public:
  explicit Child(Context* owner) : context(owner) { ++context->children; }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { --context->children; }

  Context* context;
};

// The last page of a segment's file.
struct SegmentState {
  std::atomic<bool> registered;
  uint32_t access;
};

struct MappedSegment : Segment {
  uint64_t start() const;
  bool holds(const Sge& sge) const { return sge.address >= start() && sge.address + sge.length <= start() + length; }

  Child child;
  bool imported;
  uint32_t access;
  std::unique_ptr<SharedFile> file;
  SegmentState* state;
};

struct Inbox {
  static constexpr uint32_t kSlots = 64;
  struct Slot {
    uint32_t length;
    bool has_payload;
    uint64_t immediate;
    std::atomic<uint32_t> status;  // The receiver's verdict.
    std::array<std::byte, kLargestSend> payload;
  };

  std::atomic<bool> open;
  Mode mode;
  Order order;
  std::atomic<uint64_t> sender_key;  // It takes one sender.
  JettyId sender;
  alignas(128) std::atomic<uint64_t> written;
  alignas(128) std::atomic<uint64_t> taken;
  alignas(128) std::array<Slot, kSlots> slots;
};

struct LocalJetty;

struct EventChannel {
  Child child;
  CompletionQueue* queue = nullptr;
};

struct CompletionQueue {
  Record& push(uint32_t status, uint64_t user);

  Child child;
  EventChannel* events;
  uint32_t depth;
  std::vector<Record> ring;  // A power of two long.
  uint64_t mask = ring.size() - 1;
  bool instant = settings.instant;
  uint64_t pushed = 0;
  uint64_t polled = 0;
  bool overflowed = false;
  bool armed = false;
  uint64_t armed_at = 0;  // Only later records raise an event.
  int64_t unacknowledged = 0;
  int users = 0;
  std::vector<LocalJetty*> jetties;
};

struct ReceiveQueue {
  struct Posted {
    Sge sge;
    uint64_t user;
  };

  Child child;
  ReceiveQueueOptions options;
  Order order;
  int users = 0;
  std::deque<Posted> posted;
};

struct TargetJetty {
  Inbox& inbox() const { return *reinterpret_cast<Inbox*>(file->bytes.data()); }

  Child child;
  Mode mode;
  Order order;
  PathType path;
  bool activated_by_caller;
  std::unique_ptr<SharedFile> file;
  int bindings = 0;
};

// A request as it was when it was posted.
struct Work {
  SendRequest request;
  std::vector<Sge> local;
  Sge remote;
  std::vector<std::byte> inlined;
  uint32_t length;
  int64_t due;
  uint32_t status = 0;
  uint64_t inbox_turn = 0;  // It is complete when the target has taken this many.
};

struct LocalJetty : Jetty {
  Inbox& inbox() const { return *reinterpret_cast<Inbox*>(file->bytes.data()); }
  // Carries out what is due, completes what has arrived, and takes in messages.
  void advance();

  Child child;
  JettyOptions options;
  Order order;
  std::unique_ptr<SharedFile> file;
  TargetJetty* bound = nullptr;
  bool failed = false;
  std::deque<Work> work;
  size_t started = 0;      // Of `work`.
  uint64_t posted = 0;     // Ever.
  int64_t busy_until = 0;  // Under a cap on its rate.
  uint64_t retired = 0;
  uint64_t freed = 0;  // Requests whose place in the queue a polled record has given back.
};

}  // namespace rackgauge::urma
