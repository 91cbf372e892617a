// The part of liburma's binary interface that we use, for UMDK 25.12 and later on 64-bit Linux. Objects
// that the library allocates are declared only as far as we read them. abi.cpp compares all of this
// with UMDK's headers when they are installed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace rackgauge::urma {

// 0, a positive errno value, or kGeneralFailure.
using Status = int;
inline constexpr Status kGeneralFailure = 0x1000;

using Eid = std::array<uint8_t, 16>;

enum class Mode : uint32_t { kRm = 1, kRc = 2, kUm = 4 };
enum class Order : uint32_t { kByMode, kTarget, kInitiator, kLayer, kNone };
enum class PathType : uint32_t { kRtp, kCtp, kUtp };
enum class Opcode : uint32_t {
  kWrite = 0x00,
  kWriteImmediate = 0x01,
  kRead = 0x10,
  kCompareAndSwap = 0x20,
  kFetchAndAdd = 0x22,
  kSend = 0x40,
  kSendImmediate = 0x41,
};

// Of a completion record.
inline constexpr uint32_t kRemoteAccessError = 8;
inline constexpr uint32_t kAckTimeout = 9;
inline constexpr uint32_t kFlushed = 11;
inline constexpr uint32_t kFlushDone = 13;
inline constexpr uint32_t kUnhandled = 14;

// Access rights. Local-only excludes the rest; write needs read, and atomic needs both.
inline constexpr uint32_t kLocalOnly = 1;
inline constexpr uint32_t kMayRead = 2;
inline constexpr uint32_t kMayWrite = 4;
inline constexpr uint32_t kMayAtomic = 8;

inline constexpr uint32_t kPortActive = 4;
inline constexpr int32_t kUbDevice = 0;
inline constexpr uint32_t kTargetIsJetty = 1;
inline constexpr uint8_t kEndlessRnrRetry = 7;
inline constexpr uint8_t kUsualAckTimeout = 17;
inline constexpr uint8_t kUsualRnrTimer = 12;
inline constexpr uint8_t kHighestPriority = 15;

// Limits of udma, the provider of UB devices, that a device's attributes do not show.
inline constexpr uint32_t kMaxReadSge = 6;
inline constexpr uint32_t kMaxWriteImmediateSge = 12;
inline constexpr uint32_t kMaxWriteImmediateInline = 192;

struct InitOptions {
  uint64_t token;
  uint32_t address_space;
};

struct DeviceHandle {
  std::array<char, 64> name;
  std::array<char, 4096> path;
  int32_t type;
};

struct EidEntry {
  alignas(8) Eid eid;
  uint32_t index;
};

// The start of a device's attributes, which is the same in every release.
struct DeviceLimits {
  static constexpr uint32_t kHasInlineCompletions = 1 << 6;

  std::array<uint8_t, 16> guid;
  uint32_t features;
  std::array<uint32_t, 3> queue_counts;
  uint32_t jetties;
  std::array<uint32_t, 2> group_counts;
  uint32_t completion_depth;
  uint32_t send_depth;
  uint32_t receive_depth;
  uint32_t inline_bytes;
  uint32_t max_send_sge;
  uint32_t max_remote_sge;
  uint32_t receive_pieces;
  uint64_t message_bytes;
  uint32_t read_bytes;
  uint32_t write_bytes;
  std::array<uint32_t, 8> atomics;
  uint16_t modes;
};

struct PriorityEntry {
  uint32_t service_level;
  uint32_t path_types;  // A bit for each PathType.
};

struct PortState {
  uint32_t largest_mtu;
  uint32_t state;
  uint32_t width;
  uint32_t speed;
  uint32_t mtu;  // 1 is 256 bytes, and each step doubles.
};

struct Context;
struct EventChannel;
struct CompletionQueue;
struct ReceiveQueue;
struct TargetJetty;

struct JettyId {
  alignas(8) Eid eid;
  uint32_t address_space;
  uint32_t number;
};

struct Jetty {
  Context* context;
  JettyId id;
};

struct CompletionQueueOptions {
  static constexpr uint32_t kLockFree = 1;
  static constexpr uint32_t kInline = 2;

  uint32_t depth;
  uint32_t flags;
  uint32_t event_queue;
  EventChannel* events;
  uint64_t user;
};

struct ReceiveQueueOptions {
  static constexpr uint32_t kLockFree = 1 << 4;
  static constexpr int kOrderShift = 5;

  uint32_t number;
  uint32_t depth;
  uint32_t flags;
  Mode mode;
  uint8_t max_sge;
  uint8_t rnr_timer;
  CompletionQueue* completions;
  uint32_t token;
  uint64_t user;
};

struct SendQueueOptions {
  static constexpr uint32_t kLockFree = 1;
  static constexpr int kOrderShift = 3;
  static constexpr uint32_t kMultiPath = 1 << 11;

  uint32_t depth;
  uint32_t flags;
  Mode mode;
  uint8_t priority;
  uint8_t max_sge;
  uint8_t max_remote_sge;
  uint32_t inline_bytes;
  uint8_t rnr_retry;
  uint8_t ack_timeout;
  CompletionQueue* completions;
  uint64_t user;
};

struct JettyOptions {
  static constexpr uint32_t kSharedReceiveQueue = 1;

  uint32_t number;
  uint32_t flags;
  SendQueueOptions send;
  ReceiveQueue* receive_queue;
  CompletionQueue* receive_completions;
  void* group;
  uint64_t user;
};

struct JettyChange {
  static constexpr uint32_t kState = 2;
  static constexpr uint32_t kErrorState = 3;

  uint32_t mask;
  uint32_t receive_threshold;
  uint32_t state;
};

// The start of a remote jetty's description. Abi says where its flags and path type are.
struct RemoteJetty {
  static constexpr int kOrderShift = 3;
  static constexpr uint32_t kSharedPath = 1 << 11;
  static constexpr uint32_t kExtended = 1 << 13;

  JettyId id;
  Mode mode;
  uint32_t policy;
  uint32_t type;
};

struct SegmentOptions {
  static constexpr int kAccessShift = 5;

  uint64_t address;
  uint64_t length;
  void* token_id;
  uint32_t token;
  uint32_t flags;
  uint64_t user;
  uint64_t io_address;
};
inline constexpr int kImportAccessShift = 1;

// A segment's description, with which every registered or imported segment begins.
struct Segment {
  static constexpr uint32_t kExtended = 1 << 14;

  Eid eid;
  uint32_t address_space;
  std::array<std::byte, 8> address;
  uint64_t length;
  uint32_t attributes;
  uint32_t token_id;
};

struct Sge {
  uint64_t address;
  uint32_t length;
  Segment* segment;
  void* unimported_segment;
};

struct SgList {
  Sge* list;
  uint32_t count;
};

// Source and destination follow the data; an atomic's source takes the old value.
struct SendRequest {
  static constexpr uint32_t kInOrder = 2 | 1 << 2;  // Strong placement order, and completion order.
  static constexpr uint32_t kSignalled = 1 << 5;
  static constexpr uint32_t kInline = 1 << 6;

  struct Transfer {
    SgList source;
    SgList destination;
    uint8_t hint;
    uint64_t immediate;
  };
  struct Message {
    SgList source;
    uint8_t hint;
    uint64_t immediate;
  };
  struct Atomic {
    Sge* destination;
    Sge* source;
    uint64_t operand;
    uint64_t replacement;
  };

  Opcode opcode;
  uint32_t flags;
  TargetJetty* target;
  uint64_t user;
  union {
    Transfer transfer;
    Message message;
    Atomic atomic;
  };
  SendRequest* next;
};

struct ReceiveRequest {
  SgList buffer;
  uint64_t user;
  ReceiveRequest* next;
};

struct Record {
  static constexpr uint8_t kIsReceive = 1;

  uint32_t status;
  uint64_t user;
  uint32_t opcode;
  uint8_t flags;
  uint32_t length;
  uint32_t local_number;
  JettyId sender;
  uint64_t immediate;
  uint32_t path;
  uint64_t provider_data;
};

struct Control {
  static constexpr uint32_t kQueryPorts = 6;
  static constexpr uint32_t kSetBonding = 7;

  uint64_t address;
  uint32_t length;
  uint32_t opcode;
};

enum class BondMode : uint32_t { kStandalone, kActiveBackup, kBalance };
enum class BondLevel : uint32_t { kIoDie, kPort };

struct Bonding {
  BondMode mode;
  BondLevel level;
};

struct BondPortQuery {
  const void* queue;  // A receive queue or a jetty.
};

struct BondPorts {
  std::array<uint32_t, 20> enabled;
  uint32_t enabled_count;
  std::array<uint32_t, 20> active;
  uint32_t active_count;
};

struct PathQuery {
  static constexpr uint32_t kCtp = 1;
  static constexpr uint32_t kRtp = 2;
  static constexpr uint32_t kUtp = 4;
  static constexpr uint32_t kOverEthernet = 8;

  uint32_t flags;
  Mode mode;
  alignas(8) Eid local;
  Eid remote;
};

struct ActivePath {
  uint64_t handle;
  uint64_t peer_handle;
  uint64_t tag;
  uint32_t send_sequence;
  uint32_t receive_sequence;
  uint64_t reserved;
};

using Mac = std::array<uint8_t, 6>;

struct [[gnu::packed]] PathAttributes {
  // Which members are set: from `source_ip` to the DSCP, and the service level.
  static constexpr uint32_t kEthernetMembers = 0x1fc;
  static constexpr uint32_t kServiceLevelMember = 0x400;
  // Within `bits`, whose lowest 12 are the VLAN.
  static constexpr uint32_t kHasVlan = 1 << 12;
  static constexpr int kDscpShift = 13;
  static constexpr int kServiceLevelShift = 24;

  uint8_t retries;
  std::array<uint8_t, 16> source_ip;
  std::array<uint8_t, 16> destination_ip;
  Mac source_mac;
  Mac destination_mac;
  uint32_t bits;
  std::array<uint8_t, 79> rest;
};

struct NetAddress {
  uint16_t family;
  alignas(4) std::array<uint8_t, 16> ip;
  uint64_t vlan;
  Mac mac;
  uint32_t prefix_length;
};

// Where the members lie that have moved between releases.
struct Abi {
  const char* name;
  size_t remote_jetty_size;
  size_t remote_jetty_flags;
  size_t remote_jetty_path_type;
  size_t priority_table;  // This and the next are 0 if they are not there, or not known.
  size_t port_count;      // The ports follow 4 bytes later.
};
inline constexpr Abi kAbi2512 = {"UMDK 25.12", 48, 36, 40, 0, 192};
inline constexpr Abi kAbi2606 = {"UMDK 26.06", 48, 36, 40, 188, 320};

// The layout of the UMDK headers that this program was built with, if there were any. Throws if one of
// their bit fields is not where api.h has it; the build has already compared everything else.
std::optional<Abi> abi_of_installed_headers();

}  // namespace rackgauge::urma
