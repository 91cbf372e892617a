// Registered memory is swapped for a shared file, which another process opens through /proc. So one-sided
// requests are plain copies. A send waits in the target's inbox until the target polls with a receive posted.
// Pages that the CPU cannot touch, such as a GPU's, stay where they are, and are reached through /proc/PID/mem.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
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
inline constexpr uint32_t kBondPorts = 4;                   // Of a bond that can fail over.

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

// It starts as the real one does, since urma_perftest reads those members.
struct Context {
  bool can_fail_over() const { return bond_mode != BondMode::kStandalone; }
  uint32_t ports() const { return can_fail_over() ? kBondPorts : 1; }

  DeviceHandle* device;
  const void* provider_functions;
  std::array<int, 2> descriptors;
  pthread_mutex_t mutex;
  alignas(8) Eid eid;

  bool is_bond;
  BondMode bond_mode = BondMode::kStandalone;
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
  bool hidden;  // The CPU cannot touch its pages, so the file is only this page.
};

struct MappedSegment : Segment {
  uint64_t start() const;
  bool holds(const Sge& sge) const { return sge.address >= start() && sge.address + sge.length <= start() + length; }
  // Both fail if the owner of hidden pages has gone. What is read may lie in `staging`. The last byte is written last.
  std::optional<std::span<const std::byte>> read(const Sge& sge, std::vector<std::byte>& staging) const;
  bool write(uint64_t to, std::span<const std::byte> bytes) const;

  Child child;
  bool imported;
  uint32_t access;
  std::unique_ptr<SharedFile> file;
  SegmentState* state;
  int process_memory;  // The owner's /proc/PID/mem if the pages are hidden, else -1.
};

// The messages on their way to one port of a jetty.
struct Lane {
  static constexpr uint32_t kSlots = 64;
  struct Slot {
    uint32_t length;
    bool has_payload;
    uint64_t immediate;
    uint64_t number;
    std::atomic<uint32_t> status;  // The receiver's verdict.
    std::array<std::byte, kLargestSend> payload;
  };

  alignas(128) std::atomic<uint64_t> written;
  alignas(128) std::atomic<uint64_t> taken;
  alignas(128) std::array<Slot, kSlots> slots;
};

struct Inbox {
  // Its file holds only the lanes that are in use.
  static size_t bytes_for(uint32_t ports) { return sizeof(Inbox) - (kBondPorts - ports) * sizeof(Lane); }

  std::atomic<bool> open;
  Mode mode;
  Order order;
  bool is_bond;
  std::atomic<uint64_t> sender_key;  // It takes one sender.
  JettyId sender;
  std::array<Lane, kBondPorts> lanes;
};

struct LocalJetty;

struct EventChannel {
  Child child;
  std::vector<CompletionQueue*> queues;
};

struct CompletionQueue {
  Record& push(uint32_t status, uint64_t user);

  Child child;
  EventChannel* events;
  uint32_t depth;
  bool inlines;              // Small receives arrive in their record, from which the CPU copies them.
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
  // Each port has a queue of the full depth, and takes only its own receives.
  std::vector<std::deque<Posted>> ports{child.context->ports()};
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
  uint64_t number;  // Among its jetty's requests.
  int64_t due;
  bool late = false;  // It misses one chance to start, so that the next request overtakes it.
  uint32_t status = 0;
  uint64_t inbox_turn = 0;  // It is complete when the target has taken this many.
};

// One port's share of a jetty's requests, which stay in order.
struct SendQueue {
  std::deque<Work> work;
  size_t started = 0;   // Of `work`.
  uint64_t posted = 0;  // Ever.
  uint64_t retired = 0;
  uint64_t freed = 0;     // Requests whose place in the queue a polled record has given back.
  uint64_t reported = 0;  // Requests whose own record has been polled.
};

struct LocalJetty : Jetty {
  Inbox& inbox() const { return *reinterpret_cast<Inbox*>(file->bytes.data()); }
  // Carries out what is due, completes what has arrived, and takes in messages.
  void advance();
  void receive();
  // Ends the first request of the queue, with a record if it asked for one or failed.
  void retire(SendQueue& queue, uint32_t status);

  Child child;
  JettyOptions options;
  Order order;
  std::unique_ptr<SharedFile> file;
  TargetJetty* bound = nullptr;
  bool failed = false;
  std::vector<SendQueue> ports{context->ports()};
  uint64_t posted = 0;     // Ever.
  int64_t busy_until = 0;  // Under a cap on its rate.
  uint64_t newest = 0;     // The highest number among the messages that have arrived.
  bool overtaken = false;  // A message has arrived after a later one.
};

inline bool is_send(Opcode opcode) { return opcode == Opcode::kSend || opcode == Opcode::kSendImmediate; }
inline bool is_write(Opcode opcode) { return opcode == Opcode::kWrite || opcode == Opcode::kWriteImmediate; }
inline const MappedSegment& segment_of(const Sge& sge) { return *static_cast<const MappedSegment*>(sge.segment); }
inline bool requests_take_time() { return settings.delay_ns > 0 || !settings.rates.empty(); }

}  // namespace rackgauge::urma
