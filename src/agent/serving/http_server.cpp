#include "agent/serving/http_server.h"

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "agent/limits.h"

namespace rackgauge::agent {
namespace {

constexpr size_t kLongestHeaders = 16 * kKiB;
// Prometheus keeps its connection from one scrape to the next.
constexpr int kIdleSeconds = 120;

// 0 if the descriptor is not an open socket.
ino_t socket_inode(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

evbuffer* output_buffer(evhttp_connection* client) {
  return bufferevent_get_output(evhttp_connection_get_bufferevent(client));
}

// After a failed accept() the listener is still readable, and would spin without a pause.
void pause_accepting(evconnlistener* listener, void* /*context*/) {
  evconnlistener_disable(listener);
  const timeval pause = to_timeval(kPauseWithoutDescriptors);
  const auto resume = [](int, short, void* paused) { evconnlistener_enable(static_cast<evconnlistener*>(paused)); };
  event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume, listener, &pause);
}

// Several lines of one header are one list.
std::string accepted_encodings(evhttp_request* request) {
  std::string list;
  for (evkeyval* line = evhttp_request_get_input_headers(request)->tqh_first; line != nullptr;
       line = line->next.tqe_next) {
    if (evutil_ascii_strcasecmp(line->key, "Accept-Encoding") == 0) list.append(line->value) += ',';
  }
  return list;
}

}  // namespace

HttpServer::HttpServer(const Loop& loop, std::span<const Fd> listeners, std::function<void(std::string&)> write_metrics)
    : write_metrics_(std::move(write_metrics)),
      make_room_(loop, -1, 0, [this] { make_room(); }),
      http_(non_null(evhttp_new(loop.get()))) {
  evhttp_set_allowed_methods(http_.get(), EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
  evhttp_set_max_headers_size(http_.get(), kLongestHeaders);
  evhttp_set_max_body_size(http_.get(), 0);
  evhttp_set_timeout(http_.get(), kIdleSeconds);
  evhttp_set_bevcb(
      http_.get(), [](event_base* base, void* self) { return static_cast<HttpServer*>(self)->admit(base); }, this);
  evhttp_set_gencb(
      http_.get(), [](evhttp_request* request, void* self) { static_cast<HttpServer*>(self)->answer(request); }, this);
  for (const Fd& socket : listeners) {
    evconnlistener* listener =
        non_null(evconnlistener_new(loop.get(), nullptr, nullptr, LEV_OPT_CLOSE_ON_EXEC, 0, socket.get()));
    evconnlistener_set_error_cb(listener, pause_accepting);
    non_null(evhttp_bind_listener(http_.get(), listener));
  }
}

bufferevent* HttpServer::admit(event_base* loop) {
  // Without CLOSE_ON_FREE, libevent closes the socket before it stops watching it, and by then the number may be
  // another thread's file.
  bufferevent* connection = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
  if (connection == nullptr) return nullptr;
  bufferevent_setwatermark(connection, EV_READ, 0, 2 * kLongestHeaders);
  bufferevent_set_max_single_write(connection, kMiB);
  // evhttp gives it its socket only after we return, so the limit is applied a moment later.
  bufferevent_incref(connection);
  new_connections_.emplace_back(connection);
  make_room_.call_soon();
  return connection;
}

// libevent 2.1 has no limit on connections, and does not say when one ends. So each is known by its socket's inode.
void HttpServer::make_room() {
  for (const auto& connection : std::exchange(new_connections_, {})) {
    const int fd = bufferevent_getfd(connection.get());
    sockets_.emplace_back(fd, socket_inode(fd));
  }
  std::erase_if(sockets_,
                [](const auto& socket) { return socket.second == 0 || socket_inode(socket.first) != socket.second; });
  for (; sockets_.size() > limits::kConnections; sockets_.pop_front()) shutdown(sockets_.front().first, SHUT_RDWR);
}

void HttpServer::forget_page(const evhttp_connection* client) {
  std::erase_if(pages_, [&](const auto& page) { return page.first == client; });
}

// Each client holds a copy of the page until it has read the last byte. Beyond kUnsentBytes the oldest are closed.
void HttpServer::make_room_for_page(evhttp_connection* client, size_t page_bytes) {
  forget_page(client);
  std::erase_if(pages_, [](const auto& page) { return evbuffer_get_length(output_buffer(page.first)) == 0; });
  size_t held = page_bytes;
  for (const auto& page : pages_) held += page.second;
  while (held > limits::kUnsentBytes && !pages_.empty()) {
    const auto [oldest, bytes] = pages_.front();
    pages_.pop_front();
    held -= bytes;
    // The buffer is drained here, since libevent would free it only after answering all the clients that wait.
    evbuffer_unfreeze(output_buffer(oldest), 1);
    evbuffer_drain(output_buffer(oldest), evbuffer_get_length(output_buffer(oldest)));
    evhttp_connection_free(oldest);
  }
  pages_.emplace_back(client, page_bytes);
  evhttp_connection_set_closecb(
      client, [](evhttp_connection* closed, void* self) { static_cast<HttpServer*>(self)->forget_page(closed); }, this);
}

std::string_view HttpServer::metrics_page(bool is_gzipped) {
  text_.clear();
  write_metrics_(text_);
  return is_gzipped ? gzip_.compress(text_) : std::string_view(text_);
}

void HttpServer::answer(evhttp_request* request) {
  const char* const given = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
  const std::string_view path = given == nullptr ? "" : given;
  const bool is_metrics = path == "/metrics";
  const bool is_gzipped = is_metrics && prefers_gzip(accepted_encodings(request));
  evkeyvalq* const headers = evhttp_request_get_output_headers(request);
  evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  if (is_metrics) evhttp_add_header(headers, "Vary", "Accept-Encoding");
  if (is_gzipped) evhttp_add_header(headers, "Content-Encoding", "gzip");
  if (evhttp_request_get_command(request) == EVHTTP_REQ_GET) {
    const std::string_view page =
        is_metrics ? metrics_page(is_gzipped) : "This is rackgauge's agent. Its series are at /metrics.\n";
    make_room_for_page(evhttp_request_get_connection(request), page.size());
    evbuffer_add(evhttp_request_get_output_buffer(request), page.data(), page.size());
  }
  evhttp_send_reply(request, is_metrics || path == "/" ? HTTP_OK : HTTP_NOTFOUND, nullptr, nullptr);
}

}  // namespace rackgauge::agent
