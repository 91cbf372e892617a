#pragma once

#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>

#include <deque>

#include "agent/serving/gzip.h"
#include "agent/serving/loop.h"
#include "base/fd.h"

namespace rackgauge::agent {

// Serves /metrics. The listeners must outlive it.
class HttpServer {
 public:
  HttpServer(const Loop& loop, std::span<const Fd> listeners, std::function<void(std::string&)> write_metrics);

 private:
  bufferevent* admit(event_base* loop);
  void make_room();
  void make_room_for_page(evhttp_connection* client, size_t page_bytes);
  void forget_page(const evhttp_connection* client);
  std::string_view metrics_page(bool is_gzipped);
  void answer(evhttp_request* request);

  std::function<void(std::string&)> write_metrics_;
  std::string text_;
  PageCompressor gzip_;
  std::deque<Owned<bufferevent, bufferevent_decref>> new_connections_;
  std::deque<std::pair<int, ino_t>> sockets_;
  std::deque<std::pair<evhttp_connection*, size_t>> pages_;  // The size of the last that each client was given.
  Watch make_room_;
  Owned<evhttp, evhttp_free> http_;
};

}  // namespace rackgauge::agent
