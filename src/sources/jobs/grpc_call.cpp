#include "sources/jobs/grpc_call.h"

#include <netinet/in.h>
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/shared_library.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/wait.h"

namespace rackgauge::sources {
namespace {

// Before each message: a byte that says whether it is compressed, and its length in 32 bits, big-endian.
constexpr size_t kGrpcPrefixBytes = 5;
constexpr size_t kLongestGrpcError = 200;

struct Nghttp2 {
  SharedLibrary file{"libnghttp2.so.14", "install libnghttp2-14"};
  decltype(&nghttp2_session_callbacks_new) new_callbacks = file.require("nghttp2_session_callbacks_new");
  decltype(&nghttp2_session_callbacks_del) free_callbacks = file.require("nghttp2_session_callbacks_del");
  decltype(&nghttp2_session_callbacks_set_on_header_callback) on_header =
      file.require("nghttp2_session_callbacks_set_on_header_callback");
  decltype(&nghttp2_session_callbacks_set_on_data_chunk_recv_callback) on_data =
      file.require("nghttp2_session_callbacks_set_on_data_chunk_recv_callback");
  decltype(&nghttp2_session_callbacks_set_on_stream_close_callback) on_close =
      file.require("nghttp2_session_callbacks_set_on_stream_close_callback");
  decltype(&nghttp2_session_client_new) new_session = file.require("nghttp2_session_client_new");
  decltype(&nghttp2_session_del) free_session = file.require("nghttp2_session_del");
  decltype(&nghttp2_submit_settings) submit_settings = file.require("nghttp2_submit_settings");
  decltype(&nghttp2_submit_request) submit_request = file.require("nghttp2_submit_request");
  decltype(&nghttp2_session_mem_send) take_output = file.require("nghttp2_session_mem_send");
  decltype(&nghttp2_session_mem_recv) give_input = file.require("nghttp2_session_mem_recv");
  decltype(&nghttp2_session_want_read) wants_input = file.require("nghttp2_session_want_read");
  decltype(&nghttp2_strerror) describe = file.require("nghttp2_strerror");
  decltype(&nghttp2_http2_strerror) describe_reset = file.require("nghttp2_http2_strerror");
};

// If loading throws, the next call tries again.
const Nghttp2& nghttp2() {
  static const Nghttp2 library;
  return library;
}

ssize_t checked_http2(ssize_t result) {
  if (result < 0) throw Error(fmt::format("HTTP/2 failed: {}", nghttp2().describe(static_cast<int>(result))));
  return result;
}

std::string_view http2_text(const uint8_t* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

nghttp2_nv http2_header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

// One connection, with one stream.
class GrpcCall {
 public:
  GrpcCall(const Fd& socket, Deadline deadline) : socket_(socket), deadline_(deadline) {
    nghttp2_session_callbacks* callbacks = nullptr;
    checked_http2(http2_.new_callbacks(&callbacks));
    http2_.on_header(callbacks, take_header);
    http2_.on_data(callbacks, take_data);
    http2_.on_close(callbacks, take_close);
    nghttp2_session* session = nullptr;
    const int result = http2_.new_session(&session, callbacks, this);
    http2_.free_callbacks(callbacks);
    checked_http2(result);
    session_.reset(session);
  }
  GrpcCall(const GrpcCall&) = delete;
  GrpcCall& operator=(const GrpcCall&) = delete;

  GrpcReply run(std::string_view method) {
    const nghttp2_settings_entry no_push{NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
    checked_http2(http2_.submit_settings(session_.get(), NGHTTP2_FLAG_NONE, &no_push, 1));
    const std::array headers = {http2_header(":method", "POST"), http2_header(":scheme", "http"),
                                http2_header(":path", method),   http2_header(":authority", "localhost"),
                                http2_header("te", "trailers"),  http2_header("content-type", "application/grpc")};
    const nghttp2_data_provider request{.source = {}, .read_callback = write_request};
    checked_http2(http2_.submit_request(session_.get(), nullptr, headers.data(), headers.size(), &request, nullptr));
    while (!reset_code_) {
      send_output();
      if (!reset_code_) receive_input();
    }
    return take_reply();
  }

 private:
  // An empty message is its prefix alone, which is all zeros.
  static ssize_t write_request(nghttp2_session* /*session*/, int32_t /*stream*/, uint8_t* buffer, size_t room,
                               uint32_t* flags, nghttp2_data_source* /*source*/, void* self) {
    size_t& left = static_cast<GrpcCall*>(self)->request_bytes_left_;
    const size_t size = std::min(room, left);
    std::memset(buffer, 0, size);
    left -= size;
    if (left == 0) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  // The status is in the trailers, or in the headers of a reply that has nothing else.
  static int take_header(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/, const uint8_t* name_bytes,
                         size_t name_size, const uint8_t* value_bytes, size_t value_size, uint8_t /*flags*/,
                         void* self) {
    GrpcCall& call = *static_cast<GrpcCall*>(self);
    const std::string_view name = http2_text(name_bytes, name_size);
    const std::string_view value = http2_text(value_bytes, value_size);
    if (name == ":status") call.http_status_ = parse_number<unsigned>(value).value_or(0);
    if (name == "grpc-status") call.status_ = parse_number<unsigned>(value);
    if (name == "grpc-message") call.error_ = value.substr(0, kLongestGrpcError);
    return 0;
  }

  static int take_data(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t /*stream*/, const uint8_t* bytes,
                       size_t size, void* self) {
    static_cast<GrpcCall*>(self)->body_ += http2_text(bytes, size);
    return 0;
  }

  static int take_close(nghttp2_session* /*session*/, int32_t /*stream*/, uint32_t code, void* self) {
    static_cast<GrpcCall*>(self)->reset_code_ = code;
    return 0;
  }

  void send_output() {
    std::string output;
    const uint8_t* bytes = nullptr;
    while (const ssize_t size = checked_http2(http2_.take_output(session_.get(), &bytes)))
      output += http2_text(bytes, size);
    // If the server has hung up, what it sent before is still to be read, and says more than this failure.
    send_all(socket_, output, deadline_);
  }

  void receive_input() {
    if (http2_.wants_input(session_.get()) == 0) throw Error("the answer is not HTTP/2");
    if (deadline_.expired() || !wait_readable(socket_.get(), deadline_))
      throw Error("it did not answer in time", {}, ErrorCode::kTimeout);
    std::array<uint8_t, 16 * kKiB> input;
    const ssize_t size = recv(socket_.get(), input.data(), input.size(), 0);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0) throw Error("it closed the connection before the end of its answer");
    checked_http2(http2_.give_input(session_.get(), input.data(), size));
    if (http_status_ != 0 && http_status_ != 200) throw Error(fmt::format("the HTTP status is {}", http_status_));
    if (body_.size() < kGrpcPrefixBytes) return;
    if (announced_size() > kLargestGrpcMessage)
      throw Error(fmt::format("the answer is larger than {}", format_size(kLargestGrpcMessage)));
    if (body_.size() > kGrpcPrefixBytes + announced_size()) throw Error("the answer is more than one message");
  }

  size_t announced_size() const {
    uint32_t size = 0;
    std::memcpy(&size, &body_[1], sizeof size);
    return ntohl(size);
  }

  GrpcReply take_reply() {
    if (!status_) throw Error(fmt::format("the call ended without a status ({})", http2_.describe_reset(*reset_code_)));
    if (*status_ != kGrpcOk) return {.status = *status_, .error = std::move(error_)};
    if (body_.size() < kGrpcPrefixBytes || body_.size() != kGrpcPrefixBytes + announced_size())
      throw Error("the answer has no complete message");
    if (body_.front() != 0) throw Error("the answer is compressed, which was not asked for");
    body_.erase(0, kGrpcPrefixBytes);
    return {.message = std::move(body_)};
  }

  const Nghttp2& http2_ = nghttp2();
  const Fd& socket_;
  Deadline deadline_;
  size_t request_bytes_left_ = kGrpcPrefixBytes;
  unsigned http_status_ = 0;
  std::optional<unsigned> status_;
  std::string error_;
  std::string body_;
  std::optional<uint32_t> reset_code_;  // Set when the stream ends, to 0 if it was not reset.
  std::unique_ptr<nghttp2_session, decltype(Nghttp2::free_session)> session_{nullptr, http2_.free_session};
};

}  // namespace

GrpcReply call_grpc(const Fd& socket, std::string_view method, Deadline deadline) {
  return GrpcCall(socket, deadline).run(method);
}

}  // namespace rackgauge::sources
