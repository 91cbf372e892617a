// liburma's functions. The program finds them at run time, and the stand-in library defines them.
#pragma once

#include "transport/urma/api.h"

namespace rackgauge::urma {

extern "C" {
Status urma_init(InitOptions* options);
Status urma_uninit();
Status urma_register_log_func(void (*log)(int level, char* message));
DeviceHandle** urma_get_device_list(int* count);
void urma_free_device_list(DeviceHandle** list);
Status urma_query_device(DeviceHandle* device, DeviceLimits* attributes);
EidEntry* urma_get_eid_list(DeviceHandle* device, uint32_t* count);
void urma_free_eid_list(EidEntry* list);
Context* urma_create_context(DeviceHandle* device, uint32_t eid_index);
Status urma_delete_context(Context* context);
Status urma_set_context_opt(Context* context, uint32_t option, const void* value, size_t length);
Status urma_user_ctl(Context* context, Control* in, Control* out);

EventChannel* urma_create_jfce(Context* context);
Status urma_delete_jfce(EventChannel* events);
CompletionQueue* urma_create_jfc(Context* context, CompletionQueueOptions* options);
Status urma_delete_jfc(CompletionQueue* queue);
ReceiveQueue* urma_create_jfr(Context* context, ReceiveQueueOptions* options);
Status urma_delete_jfr(ReceiveQueue* queue);
Jetty* urma_create_jetty(Context* context, JettyOptions* options);
Status urma_modify_jetty(Jetty* jetty, JettyChange* change);
int urma_flush_jetty(Jetty* jetty, int count, Record* records);
Status urma_delete_jetty(Jetty* jetty);
Segment* urma_register_seg(Context* context, SegmentOptions* options);
Status urma_unregister_seg(Segment* segment);

Status urma_get_rjetty(Jetty* jetty, RemoteJetty** description, uint32_t* length);
void urma_put_rjetty(RemoteJetty* description);
Status urma_get_seg_ctx(Segment* segment, Segment** description, uint32_t* length);
void urma_put_seg_ctx(Segment* description);
Segment* urma_import_seg(Context* context, Segment* description, uint32_t* token, uint64_t address, uint32_t flags);
Status urma_unimport_seg(Segment* segment);
TargetJetty* urma_import_jetty(Context* context, RemoteJetty* description, uint32_t* token);
TargetJetty* urma_import_jetty_ex(Context* context, RemoteJetty* description, uint32_t* token, ActivePath* path);
Status urma_unimport_jetty(TargetJetty* target);
Status urma_bind_jetty(Jetty* jetty, TargetJetty* target);
Status urma_bind_jetty_ex(Jetty* jetty, TargetJetty* target, ActivePath* path);
Status urma_unbind_jetty(Jetty* jetty);
Status urma_advise_jetty(Jetty* jetty, TargetJetty* target);
Status urma_unadvise_jetty(Jetty* jetty, TargetJetty* target);
Status urma_get_tp_list(Context* context, PathQuery* query, uint32_t* count, uint64_t* handles);
Status urma_set_tp_attr(const Context* context, uint64_t handle, uint8_t count, uint32_t members,
                        const PathAttributes* values);
Status urma_get_smac(const Context* context, uint8_t* mac);
Status urma_get_dmac(const Context* context, const NetAddress* address, uint8_t* mac);

Status urma_post_jetty_send_wr(Jetty* jetty, SendRequest* first, SendRequest** refused);
Status urma_post_jetty_recv_wr(Jetty* jetty, ReceiveRequest* first, ReceiveRequest** refused);
int urma_poll_jfc(CompletionQueue* queue, int count, Record* records);
Status urma_rearm_jfc(CompletionQueue* queue, bool solicited_only);
int urma_wait_jfc(EventChannel* events, uint32_t count, int milliseconds, CompletionQueue** queues);
void urma_ack_jfc(CompletionQueue** queues, uint32_t* event_counts, uint32_t count);
}

}  // namespace rackgauge::urma
