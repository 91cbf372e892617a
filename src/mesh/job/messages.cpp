#include "mesh/job/messages.h"

#include <cstring>

#include "base/error.h"
#include "base/version.h"

namespace rackgauge::mesh {
namespace {

Error foreign_message() {
  return Error("a rank sent a message that this one cannot read", "install the same release of rackgauge on all hosts");
}

// One description of each message serves both ways.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view input) : reading_(true), input_(input) {}

  std::string& output() { return output_; }

  void fields(auto&... values) { (field(values), ...); }

 private:
  void bytes(void* data, size_t size) {
    if (!reading_) {
      output_.append(static_cast<const char*>(data), size);
      return;
    }
    if (size > input_.size()) throw foreign_message();
    std::memcpy(data, input_.data(), size);
    input_.remove_prefix(size);
  }

  void length_of(auto& sequence) {
    uint64_t length = sequence.size();
    field(length);
    if (reading_ && length > input_.size()) throw foreign_message();
    sequence.resize(length);
  }

  template <typename Flat>
  requires std::is_trivially_copyable_v<Flat>
  void field(Flat& value) { bytes(&value, sizeof value); }
  void field(std::string& text) {
    length_of(text);
    bytes(text.data(), text.size());
  }
  template <typename Item>
  void field(std::vector<Item>& items) {
    length_of(items);
    for (Item& item : items) field(item);
  }

  void field(Port& it) {
    fields(it.device, it.number, it.address, it.subnet, it.mtu, it.bits_per_s, it.firmware, it.state, it.is_hardware,
           it.link_downs, it.has_arp_flux);
  }
  void field(HostInfo& it) { fields(it.name, it.boot_id, it.kernel, it.architecture); }
  void field(Node& it) { fields(it.host, it.cpu, it.cpus, it.network_namespace, it.interfaces, it.adapters); }
  void field(Hello& it) { fields(it.node); }
  void field(Listen& it) { fields(it.secret, it.addresses); }
  void field(Listening& it) { fields(it.ports, it.error); }
  void field(Order& it) { fields(it.path, it.ours, it.theirs, it.port, it.bind, it.together, it.oversubscribed); }
  void field(Report& it) { fields(it.cells, it.notes, it.is_whole); }

  bool reading_ = false;
  std::string_view input_;
  std::string output_;
};

template <size_t... kKinds>
Message blank_message(size_t kind, std::index_sequence<kKinds...> /*all*/) {
  Message message;
  if (!((kind == kKinds && (message.emplace<kKinds>(), true)) || ...)) throw foreign_message();
  return message;
}

}  // namespace

std::string encode(Message message) {
  Archive archive;
  std::string release(kVersionText);
  auto kind = static_cast<uint8_t>(message.index());
  std::visit([&](auto& body) { archive.fields(release, kind, body); }, message);
  return std::move(archive.output());
}

Message decode(std::string_view bytes) {
  Archive archive(bytes);
  std::string release;
  uint8_t kind = 0;
  archive.fields(release, kind);
  if (release != kVersionText) throw foreign_message();
  Message message = blank_message(kind, std::make_index_sequence<std::variant_size_v<Message>>());
  std::visit([&](auto& body) { archive.fields(body); }, message);
  return message;
}

}  // namespace rackgauge::mesh
