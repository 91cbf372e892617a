#include "transport/urma/api.h"

#ifndef RACKGAUGE_URMA_HEADERS

std::optional<rackgauge::urma::Abi> rackgauge::urma::abi_of_installed_headers() { return std::nullopt; }

#else

#include <urma_types.h>
#include <urma_ubagg.h>

#include <cstring>

#include "base/error.h"

namespace rackgauge::urma {
namespace {

#define SAME_MEMBER(Ours, ours, Theirs, theirs)                     \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
                sizeof(std::declval<Ours>().ours) == sizeof(std::declval<Theirs>().theirs))

constexpr bool same(auto ours, auto theirs) { return static_cast<int64_t>(ours) == static_cast<int64_t>(theirs); }

static_assert(sizeof(InitOptions) == sizeof(urma_init_attr_t));
SAME_MEMBER(InitOptions, token, urma_init_attr_t, token);
SAME_MEMBER(InitOptions, address_space, urma_init_attr_t, uasid);
SAME_MEMBER(DeviceHandle, name, urma_device_t, name);
SAME_MEMBER(DeviceHandle, path, urma_device_t, path);
SAME_MEMBER(DeviceHandle, type, urma_device_t, type);
static_assert(sizeof(EidEntry) == sizeof(urma_eid_info_t));
SAME_MEMBER(EidEntry, eid, urma_eid_info_t, eid);
SAME_MEMBER(EidEntry, index, urma_eid_info_t, eid_index);
SAME_MEMBER(DeviceLimits, features, urma_device_attr_t, dev_cap.feature);
SAME_MEMBER(DeviceLimits, jetties, urma_device_attr_t, dev_cap.max_jetty);
SAME_MEMBER(DeviceLimits, completion_depth, urma_device_attr_t, dev_cap.max_jfc_depth);
SAME_MEMBER(DeviceLimits, send_depth, urma_device_attr_t, dev_cap.max_jfs_depth);
SAME_MEMBER(DeviceLimits, receive_depth, urma_device_attr_t, dev_cap.max_jfr_depth);
SAME_MEMBER(DeviceLimits, inline_bytes, urma_device_attr_t, dev_cap.max_jfs_inline_len);
SAME_MEMBER(DeviceLimits, max_send_sge, urma_device_attr_t, dev_cap.max_jfs_sge);
SAME_MEMBER(DeviceLimits, message_bytes, urma_device_attr_t, dev_cap.max_msg_size);
SAME_MEMBER(DeviceLimits, read_bytes, urma_device_attr_t, dev_cap.max_read_size);
SAME_MEMBER(DeviceLimits, write_bytes, urma_device_attr_t, dev_cap.max_write_size);
SAME_MEMBER(DeviceLimits, modes, urma_device_attr_t, dev_cap.trans_mode);
static_assert(sizeof(PortState) == sizeof(urma_port_attr_t));
SAME_MEMBER(PortState, state, urma_port_attr_t, state);
SAME_MEMBER(PortState, mtu, urma_port_attr_t, active_mtu);
static_assert(sizeof(JettyId) == sizeof(urma_jetty_id_t));
SAME_MEMBER(JettyId, eid, urma_jetty_id_t, eid);
SAME_MEMBER(JettyId, address_space, urma_jetty_id_t, uasid);
SAME_MEMBER(JettyId, number, urma_jetty_id_t, id);
SAME_MEMBER(Jetty, id, urma_jetty_t, jetty_id);
static_assert(sizeof(CompletionQueueOptions) == sizeof(urma_jfc_cfg_t));
SAME_MEMBER(CompletionQueueOptions, depth, urma_jfc_cfg_t, depth);
SAME_MEMBER(CompletionQueueOptions, flags, urma_jfc_cfg_t, flag);
SAME_MEMBER(CompletionQueueOptions, events, urma_jfc_cfg_t, jfce);
static_assert(sizeof(ReceiveQueueOptions) == sizeof(urma_jfr_cfg_t));
SAME_MEMBER(ReceiveQueueOptions, depth, urma_jfr_cfg_t, depth);
SAME_MEMBER(ReceiveQueueOptions, flags, urma_jfr_cfg_t, flag);
SAME_MEMBER(ReceiveQueueOptions, mode, urma_jfr_cfg_t, trans_mode);
SAME_MEMBER(ReceiveQueueOptions, max_sge, urma_jfr_cfg_t, max_sge);
SAME_MEMBER(ReceiveQueueOptions, rnr_timer, urma_jfr_cfg_t, min_rnr_timer);
SAME_MEMBER(ReceiveQueueOptions, completions, urma_jfr_cfg_t, jfc);
SAME_MEMBER(ReceiveQueueOptions, token, urma_jfr_cfg_t, token_value);
static_assert(sizeof(SendQueueOptions) == sizeof(urma_jfs_cfg_t));
SAME_MEMBER(SendQueueOptions, depth, urma_jfs_cfg_t, depth);
SAME_MEMBER(SendQueueOptions, flags, urma_jfs_cfg_t, flag);
SAME_MEMBER(SendQueueOptions, mode, urma_jfs_cfg_t, trans_mode);
SAME_MEMBER(SendQueueOptions, priority, urma_jfs_cfg_t, priority);
SAME_MEMBER(SendQueueOptions, max_sge, urma_jfs_cfg_t, max_sge);
SAME_MEMBER(SendQueueOptions, max_remote_sge, urma_jfs_cfg_t, max_rsge);
SAME_MEMBER(SendQueueOptions, inline_bytes, urma_jfs_cfg_t, max_inline_data);
SAME_MEMBER(SendQueueOptions, rnr_retry, urma_jfs_cfg_t, rnr_retry);
SAME_MEMBER(SendQueueOptions, ack_timeout, urma_jfs_cfg_t, err_timeout);
SAME_MEMBER(SendQueueOptions, completions, urma_jfs_cfg_t, jfc);
static_assert(sizeof(JettyOptions) == sizeof(urma_jetty_cfg_t));
SAME_MEMBER(JettyOptions, number, urma_jetty_cfg_t, id);
SAME_MEMBER(JettyOptions, flags, urma_jetty_cfg_t, flag);
SAME_MEMBER(JettyOptions, send, urma_jetty_cfg_t, jfs_cfg);
SAME_MEMBER(JettyOptions, receive_queue, urma_jetty_cfg_t, shared.jfr);
SAME_MEMBER(JettyOptions, receive_completions, urma_jetty_cfg_t, shared.jfc);
static_assert(sizeof(JettyChange) == sizeof(urma_jetty_attr_t));
SAME_MEMBER(JettyChange, mask, urma_jetty_attr_t, mask);
SAME_MEMBER(JettyChange, state, urma_jetty_attr_t, state);
SAME_MEMBER(RemoteJetty, id, urma_rjetty_t, jetty_id);
SAME_MEMBER(RemoteJetty, mode, urma_rjetty_t, trans_mode);
SAME_MEMBER(RemoteJetty, type, urma_rjetty_t, type);
static_assert(sizeof(SegmentOptions) == sizeof(urma_seg_cfg_t));
SAME_MEMBER(SegmentOptions, address, urma_seg_cfg_t, va);
SAME_MEMBER(SegmentOptions, length, urma_seg_cfg_t, len);
SAME_MEMBER(SegmentOptions, token, urma_seg_cfg_t, token_value);
SAME_MEMBER(SegmentOptions, flags, urma_seg_cfg_t, flag);
static_assert(sizeof(Segment) == sizeof(urma_seg_t));
SAME_MEMBER(Segment, address, urma_seg_t, ubva.va);
SAME_MEMBER(Segment, length, urma_seg_t, len);
SAME_MEMBER(Segment, attributes, urma_seg_t, attr);
static_assert(sizeof(Sge) == sizeof(urma_sge_t));
SAME_MEMBER(Sge, address, urma_sge_t, addr);
SAME_MEMBER(Sge, length, urma_sge_t, len);
SAME_MEMBER(Sge, segment, urma_sge_t, tseg);
static_assert(sizeof(SgList) == sizeof(urma_sg_t));
SAME_MEMBER(SgList, list, urma_sg_t, sge);
SAME_MEMBER(SgList, count, urma_sg_t, num_sge);
static_assert(sizeof(SendRequest) == sizeof(urma_jfs_wr_t));
SAME_MEMBER(SendRequest, opcode, urma_jfs_wr_t, opcode);
SAME_MEMBER(SendRequest, flags, urma_jfs_wr_t, flag);
SAME_MEMBER(SendRequest, target, urma_jfs_wr_t, tjetty);
SAME_MEMBER(SendRequest, user, urma_jfs_wr_t, user_ctx);
SAME_MEMBER(SendRequest, next, urma_jfs_wr_t, next);
SAME_MEMBER(SendRequest, transfer.source, urma_jfs_wr_t, rw.src);
SAME_MEMBER(SendRequest, transfer.destination, urma_jfs_wr_t, rw.dst);
SAME_MEMBER(SendRequest, transfer.immediate, urma_jfs_wr_t, rw.notify_data);
SAME_MEMBER(SendRequest, message.source, urma_jfs_wr_t, send.src);
SAME_MEMBER(SendRequest, message.immediate, urma_jfs_wr_t, send.imm_data);
SAME_MEMBER(SendRequest, atomic.destination, urma_jfs_wr_t, cas.dst);
SAME_MEMBER(SendRequest, atomic.source, urma_jfs_wr_t, cas.src);
SAME_MEMBER(SendRequest, atomic.operand, urma_jfs_wr_t, cas.cmp_data);
SAME_MEMBER(SendRequest, atomic.replacement, urma_jfs_wr_t, cas.swap_data);
SAME_MEMBER(SendRequest, atomic.destination, urma_jfs_wr_t, faa.dst);
SAME_MEMBER(SendRequest, atomic.source, urma_jfs_wr_t, faa.src);
SAME_MEMBER(SendRequest, atomic.operand, urma_jfs_wr_t, faa.operand);
static_assert(sizeof(ReceiveRequest) == sizeof(urma_jfr_wr_t));
SAME_MEMBER(ReceiveRequest, buffer, urma_jfr_wr_t, src);
SAME_MEMBER(ReceiveRequest, user, urma_jfr_wr_t, user_ctx);
SAME_MEMBER(ReceiveRequest, next, urma_jfr_wr_t, next);
static_assert(sizeof(Record) == sizeof(urma_cr_t));
SAME_MEMBER(Record, status, urma_cr_t, status);
SAME_MEMBER(Record, user, urma_cr_t, user_ctx);
SAME_MEMBER(Record, flags, urma_cr_t, flag);
SAME_MEMBER(Record, length, urma_cr_t, completion_len);
SAME_MEMBER(Record, sender, urma_cr_t, remote_id);
SAME_MEMBER(Record, immediate, urma_cr_t, imm_data);
static_assert(sizeof(Control) == sizeof(urma_user_ctl_in_t));
SAME_MEMBER(Control, address, urma_user_ctl_in_t, addr);
SAME_MEMBER(Control, length, urma_user_ctl_in_t, len);
SAME_MEMBER(Control, opcode, urma_user_ctl_in_t, opcode);
static_assert(sizeof(PathQuery) == sizeof(urma_get_tp_cfg_t));
SAME_MEMBER(PathQuery, flags, urma_get_tp_cfg_t, flag);
SAME_MEMBER(PathQuery, mode, urma_get_tp_cfg_t, trans_mode);
SAME_MEMBER(PathQuery, local, urma_get_tp_cfg_t, local_eid);
SAME_MEMBER(PathQuery, remote, urma_get_tp_cfg_t, peer_eid);
static_assert(sizeof(ActivePath) == sizeof(urma_active_tp_cfg_t));
SAME_MEMBER(ActivePath, handle, urma_active_tp_cfg_t, tp_handle);
SAME_MEMBER(ActivePath, peer_handle, urma_active_tp_cfg_t, peer_tp_handle);
SAME_MEMBER(ActivePath, send_sequence, urma_active_tp_cfg_t, tp_attr.tx_psn);
SAME_MEMBER(ActivePath, receive_sequence, urma_active_tp_cfg_t, tp_attr.rx_psn);
static_assert(sizeof(PathAttributes) == sizeof(urma_tp_attr_value_t));
SAME_MEMBER(PathAttributes, source_ip, urma_tp_attr_value_t, sip);
SAME_MEMBER(PathAttributes, destination_ip, urma_tp_attr_value_t, dip);
SAME_MEMBER(PathAttributes, source_mac, urma_tp_attr_value_t, sma);
SAME_MEMBER(PathAttributes, destination_mac, urma_tp_attr_value_t, dma);
static_assert(sizeof(NetAddress) == sizeof(urma_net_addr_t));
SAME_MEMBER(NetAddress, family, urma_net_addr_t, sin_family);
SAME_MEMBER(NetAddress, ip, urma_net_addr_t, in6);

static_assert(same(kGeneralFailure, URMA_FAIL));
static_assert(same(Mode::kRm, URMA_TM_RM));
static_assert(same(Mode::kRc, URMA_TM_RC));
static_assert(same(Mode::kUm, URMA_TM_UM));
static_assert(same(Order::kTarget, URMA_OT));
static_assert(same(Order::kInitiator, URMA_OI));
static_assert(same(Order::kLayer, URMA_OL));
static_assert(same(Order::kNone, URMA_NO));
static_assert(same(PathType::kRtp, URMA_RTP));
static_assert(same(PathType::kCtp, URMA_CTP));
static_assert(same(PathType::kUtp, URMA_UTP));
static_assert(same(Opcode::kWrite, URMA_OPC_WRITE));
static_assert(same(Opcode::kWriteImmediate, URMA_OPC_WRITE_IMM));
static_assert(same(Opcode::kRead, URMA_OPC_READ));
static_assert(same(Opcode::kCompareAndSwap, URMA_OPC_CAS));
static_assert(same(Opcode::kFetchAndAdd, URMA_OPC_FADD));
static_assert(same(Opcode::kSend, URMA_OPC_SEND));
static_assert(same(Opcode::kSendImmediate, URMA_OPC_SEND_IMM));
static_assert(same(kRemoteAccessError, URMA_CR_REM_ACCESS_ABORT_ERR));
static_assert(same(kAckTimeout, URMA_CR_ACK_TIMEOUT_ERR));
static_assert(same(kFlushed, URMA_CR_WR_FLUSH_ERR));
static_assert(same(kFlushDone, URMA_CR_WR_FLUSH_ERR_DONE));
static_assert(same(kUnhandled, URMA_CR_WR_UNHANDLED));
static_assert(same(kLocalOnly, URMA_ACCESS_LOCAL_ONLY));
static_assert(same(kMayRead, URMA_ACCESS_READ));
static_assert(same(kMayWrite, URMA_ACCESS_WRITE));
static_assert(same(kMayAtomic, URMA_ACCESS_ATOMIC));
static_assert(same(kPortActive, URMA_PORT_ACTIVE));
static_assert(same(kUbDevice, URMA_TRANSPORT_UB));
static_assert(same(kTargetIsJetty, URMA_JETTY));
static_assert(same(kEndlessRnrRetry, URMA_TYPICAL_RNR_RETRY));
static_assert(same(kUsualAckTimeout, URMA_TYPICAL_ERR_TIMEOUT));
static_assert(same(kUsualRnrTimer, URMA_TYPICAL_MIN_RNR_TIMER));
static_assert(same(kHighestPriority, URMA_MAX_PRIORITY));
static_assert(same(JettyChange::kState, JETTY_STATE));
static_assert(same(JettyChange::kErrorState, URMA_JETTY_STATE_ERROR));
static_assert(offsetof(urma_target_seg_t, seg) == 0 && sizeof(urma_tp_info_t) == sizeof(uint64_t));
static_assert(offsetof(urma_device_attr_t, port_attr) == offsetof(urma_device_attr_t, port_cnt) + 4);
#ifdef BONDP_USER_CTL_BONDING
static_assert(same(Control::kSetBonding, BONDP_USER_CTL_SET_BONDING_MODE));
SAME_MEMBER(Bonding, level, bondp_set_bonding_mode_in_t, bonding_level);
static_assert(same(BondMode::kActiveBackup, BONDP_BONDING_MODE_ACTIVE_BACKUP));
static_assert(same(BondMode::kBalance, BONDP_BONDING_MODE_BALANCE));
static_assert(same(BondLevel::kPort, BONDP_BONDING_LEVEL_PORT));
static_assert(same(Control::kQueryPorts, BONDP_USER_CTL_QUERY_PORT));
static_assert(sizeof(BondPortQuery) == sizeof(bondp_query_port_in_t));
static_assert(sizeof(BondPorts) == sizeof(bondp_query_port_out_t));
SAME_MEMBER(BondPorts, active_count, bondp_query_port_out_t, active_count);
#endif

template <typename Attributes>
constexpr size_t priority_table_of() {
  if constexpr (requires(Attributes attributes) { attributes.dev_cap.priority_info; }) {
    static_assert(sizeof(std::declval<Attributes>().dev_cap.priority_info[0]) == sizeof(PriorityEntry));
    return offsetof(Attributes, dev_cap.priority_info);
  }
  return 0;
}

// The word that results from setting one bit field.
#define WORD(Flags, field, to)    \
  [] {                            \
    Flags flags{};                \
    flags.bs.field = (to);        \
    return uint32_t{flags.value}; \
  }()

bool path_bits_agree() {
  urma_tp_attr_value_t theirs{};
  theirs.vlan_id = 1;
  theirs.vlan_en = 1;
  theirs.dscp = 1;
  theirs.sl = 1;
  PathAttributes ours{};
  std::memcpy(&ours, &theirs, sizeof ours);
  return ours.bits ==
         (1 | PathAttributes::kHasVlan | 1 << PathAttributes::kDscpShift | 1 << PathAttributes::kServiceLevelShift);
}

bool bit_fields_agree() {
  return WORD(urma_device_feature_t, jfc_inline, 1) == DeviceLimits::kHasInlineCompletions &&
         WORD(urma_jfc_flag_t, lock_free, 1) == CompletionQueueOptions::kLockFree &&
         WORD(urma_jfc_flag_t, jfc_inline, 1) == CompletionQueueOptions::kInline &&
         WORD(urma_jfr_flag_t, lock_free, 1) == ReceiveQueueOptions::kLockFree &&
         WORD(urma_jfr_flag_t, order_type, 1) == 1 << ReceiveQueueOptions::kOrderShift &&
         WORD(urma_jfs_flag_t, lock_free, 1) == SendQueueOptions::kLockFree &&
         WORD(urma_jfs_flag_t, order_type, 1) == 1 << SendQueueOptions::kOrderShift &&
         WORD(urma_jfs_flag_t, multi_path, 1) == SendQueueOptions::kMultiPath &&
         WORD(urma_jetty_flag_t, share_jfr, 1) == JettyOptions::kSharedReceiveQueue &&
         WORD(urma_import_jetty_flag_t, order_type, 1) == 1 << RemoteJetty::kOrderShift &&
         WORD(urma_import_jetty_flag_t, share_tp, 1) == RemoteJetty::kSharedPath &&
         WORD(urma_reg_seg_flag_t, access, 1) == 1 << SegmentOptions::kAccessShift &&
         WORD(urma_import_seg_flag_t, access, 1) == 1 << kImportAccessShift &&
         (WORD(urma_jfs_wr_flag_t, place_order, URMA_STRONG_ORDER) | WORD(urma_jfs_wr_flag_t, comp_order, 1)) ==
             SendRequest::kInOrder &&
         WORD(urma_jfs_wr_flag_t, complete_enable, 1) == SendRequest::kSignalled &&
         WORD(urma_jfs_wr_flag_t, inline_flag, 1) == SendRequest::kInline &&
         WORD(urma_cr_flag_t, s_r, 1) == Record::kIsReceive &&
         WORD(urma_get_tp_cfg_flag_t, ctp, 1) == PathQuery::kCtp &&
         WORD(urma_get_tp_cfg_flag_t, rtp, 1) == PathQuery::kRtp &&
         WORD(urma_get_tp_cfg_flag_t, utp, 1) == PathQuery::kUtp &&
         WORD(urma_get_tp_cfg_flag_t, uboe, 1) == PathQuery::kOverEthernet && path_bits_agree();
}

}  // namespace

std::optional<Abi> abi_of_installed_headers() {
  if (!bit_fields_agree()) {
    throw Error("the UMDK headers that rackgauge was built with have moved a flag", "use UMDK 25.12 or 26.06");
  }
  return Abi{"the installed UMDK headers",
             sizeof(urma_rjetty_t),
             offsetof(urma_rjetty_t, flag),
             offsetof(urma_rjetty_t, tp_type),
             priority_table_of<urma_device_attr_t>(),
             offsetof(urma_device_attr_t, port_cnt)};
}

}  // namespace rackgauge::urma

#endif
