#include "far_rank.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace fairlead::test {
namespace {

constexpr std::int32_t kFarRank = 1;

enum class Call : std::uint32_t { kOpen, kClose, kConnect, kDisconnect, kReserve, kCommit, kPoll };

/// Values and strings, taken in the order in which they were put.
class Letter {
 public:
  Letter& put(const auto& value) { return append(&value, sizeof value); }
  Letter& put_bytes(const void* data, std::size_t bytes) { return put(bytes).append(data, bytes); }
  Letter& put_text(std::string_view text) { return put_bytes(text.data(), text.size()); }

  template <typename Value>
  Value take() {
    Value value;
    next(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::string take_bytes() { return std::string(next(take<std::size_t>())); }

  /// In one piece, so that TCP does not hold back a part.
  void send_to(int socket) const {
    const std::string framed = Letter().put_text(bytes_).bytes_;
    if (send(socket, framed.data(), framed.size(), MSG_NOSIGNAL) != std::ssize(framed)) fatal("the other end is gone");
  }

  static std::optional<Letter> receive_from(int socket) {
    std::size_t size = 0;
    if (recv(socket, &size, sizeof size, MSG_WAITALL) != sizeof size) return std::nullopt;
    if (size > kMostBytes) fatal("the other end does not run the suite with --far or --near");
    Letter letter;
    letter.bytes_.resize(size);
    if (size != 0 && recv(socket, letter.bytes_.data(), size, MSG_WAITALL) != std::ssize(letter.bytes_)) return {};
    return letter;
  }

 private:
  static constexpr std::size_t kMostBytes = 1 << 30;

  Letter& append(const void* data, std::size_t bytes) {
    bytes_.append(static_cast<const char*>(data), bytes);
    return *this;
  }

  std::string_view next(std::size_t bytes) {
    if (bytes > bytes_.size() - at_) fatal("the other end is another build of the suite");
    at_ += bytes;
    return std::string_view(bytes_).substr(at_ - bytes, bytes);
  }

  std::string bytes_;
  std::size_t at_ = 0;
};

void require_socket(int descriptor) {
  struct stat file {};
  if (fstat(descriptor, &file) != 0 || !S_ISSOCK(file.st_mode)) {
    throw Error("--near and --far need a socket to each other as standard input");
  }
}

void isolate(fairlead_job& job) {
  job.node_members = &job.rank;
  job.node_size = 1;
}

/// The far rank's rail, on its own host.
class Server {
 public:
  explicit Server(const fairlead_transport& transport) : transport_(transport) {}

  Letter answer(Letter request) {
    reply_ = {};
    const auto call = request.take<Call>();
    const auto peer = request.take<std::int32_t>();
    switch (call) {
      case Call::kOpen:
        open(request);
        break;
      case Call::kClose:
        transport_.close(rail_);
        break;
      case Call::kConnect: {
        const std::string address = request.take_bytes();
        connections_[peer] = transport_.connect(rail_, peer, address.data(), address.size());
        reply_.put(connections_[peer] != nullptr);
        break;
      }
      case Call::kDisconnect:
        transport_.disconnect(connections_.at(peer));
        break;
      case Call::kReserve:
        room_ = transport_.reserve(connections_.at(peer), request.take<std::size_t>());
        reply_.put(room_ != nullptr);
        break;
      case Call::kCommit: {
        const std::string fragment = request.take_bytes();
        std::memcpy(room_, fragment.data(), fragment.size());
        transport_.commit(connections_.at(peer), fragment.size());
        break;
      }
      case Call::kPoll: {
        const int events = transport_.poll(rail_);
        reply_.put(Event::kEnd).put(events);
      }
    }
    return reply_;
  }

  enum class Event : std::uint8_t { kArrived, kFailed, kEnd };

 private:
  void open(Letter& request) {
    job_ = {};
    job_.size = sizeof job_;
    job_.rank = kFarRank;
    job_.ranks = request.take<std::int32_t>();
    job_.key = request.take<std::uint64_t>();
    job_.setting = [](void*, const char* name) -> const char* { return std::getenv(name); };
    job_.warn = [](void*, const char* text) { warn(text); };
    isolate(job_);
    fairlead_rail_info info{};
    info.size = sizeof info;
    fairlead_reason why{};
    rail_ = transport_.open(&job_, request.take<std::uint32_t>(), &events_, &info, &why);
    if (rail_ == nullptr) fatal(concat("the far rank's device does not open: ", why.text));
    reply_.put(info).put_text(info.device != nullptr ? info.device : "").put_bytes(info.address, info.address_bytes);
  }

  const fairlead_transport& transport_;
  const fairlead_events events_ = {
      .size = sizeof(fairlead_events),
      .context = &reply_,
      .arrived =
          [](void* reply, std::int32_t peer, const void* fragment, std::size_t bytes) {
            static_cast<Letter*>(reply)->put(Event::kArrived).put(peer).put_bytes(fragment, bytes);
          },
      .read_done = nullptr,
      .failed = [](void* reply, std::int32_t peer,
                   const char* error) { static_cast<Letter*>(reply)->put(Event::kFailed).put(peer).put_text(error); },
  };
  Letter reply_;
  fairlead_job job_{};
  fairlead_rail* rail_ = nullptr;
  std::map<std::int32_t, fairlead_connection*> connections_;
  void* room_ = nullptr;
};

/// Stands for the far rank's rail, and passes the other ranks' calls on.
class Proxy {
 public:
  fairlead_rail* open(const fairlead_job& job, std::uint32_t device, const fairlead_events& events,
                      fairlead_rail_info& info, fairlead_reason* why) {
    fairlead_rail* rail = job.rank == kFarRank ? open_far(job, device, events, info)
                                               : near.open(&isolated(job), device, &events, &info, why);
    info.readable_kinds = 0;
    return rail;
  }

  void close(fairlead_rail* rail) {
    if (!is_far(rail)) return near.close(rail);
    ask(call(Call::kClose));
  }

  fairlead_connection* connect(fairlead_rail* rail, std::int32_t peer, const void* address, std::size_t bytes) {
    if (!is_far(rail)) return near.connect(rail, peer, address, bytes);
    if (!ask(call(Call::kConnect, peer).put_bytes(address, bytes)).take<bool>()) return nullptr;
    return reinterpret_cast<fairlead_connection*>(&connections_.at(peer));
  }

  void disconnect(fairlead_connection* connection) {
    const auto peer = far_peer(connection);
    if (!peer) return near.disconnect(connection);
    ask(call(Call::kDisconnect, *peer));
  }

  void* reserve(fairlead_connection* connection, std::size_t bytes) {
    const auto peer = far_peer(connection);
    if (!peer) return near.reserve(connection, bytes);
    room_.resize((bytes + 7) / 8);
    return ask(call(Call::kReserve, *peer).put(bytes)).take<bool>() ? room_.data() : nullptr;
  }

  void commit(fairlead_connection* connection, std::size_t bytes) {
    const auto peer = far_peer(connection);
    if (!peer) return near.commit(connection, bytes);
    ask(call(Call::kCommit, *peer).put_bytes(room_.data(), bytes));
  }

  int poll(fairlead_rail* rail) {
    if (!is_far(rail)) return near.poll(rail);
    Letter news = ask(call(Call::kPoll));
    for (Server::Event event{}; (event = news.take<Server::Event>()) != Server::Event::kEnd;) {
      const auto peer = news.take<std::int32_t>();
      const std::string bytes = news.take_bytes();
      if (event == Server::Event::kFailed) {
        events_->failed(events_->context, peer, bytes.c_str());
      } else {
        events_->arrived(events_->context, peer, bytes.data(), bytes.size());
      }
    }
    return news.take<int>();
  }

  fairlead_transport near{};
  int socket = -1;

 private:
  static Letter call(Call what, std::int32_t peer = 0) { return Letter().put(what).put(peer); }

  Letter ask(const Letter& request) const {
    request.send_to(socket);
    std::optional<Letter> reply = Letter::receive_from(socket);
    if (!reply) fatal("the far rank is gone");
    return *reply;
  }

  fairlead_rail* open_far(const fairlead_job& job, std::uint32_t device, const fairlead_events& events,
                          fairlead_rail_info& info) {
    events_ = &events;
    Letter reply = ask(call(Call::kOpen).put(job.ranks).put(job.key).put(device));
    info = reply.take<fairlead_rail_info>();
    device_ = reply.take_bytes();
    address_ = reply.take_bytes();
    info.device = device_.c_str();
    info.address = address_.data();
    info.wire = info.sysfs_device = nullptr;
    return reinterpret_cast<fairlead_rail*>(this);
  }

  const fairlead_job& isolated(const fairlead_job& job) {
    fairlead_job& copy = jobs_.at(job.rank) = job;
    isolate(copy);
    return copy;
  }

  bool is_far(const fairlead_rail* rail) const { return rail == static_cast<const void*>(this); }

  std::optional<std::int32_t> far_peer(const fairlead_connection* connection) const {
    for (std::int32_t peer = 0; peer < kMostRanks; ++peer) {
      if (connection == static_cast<const void*>(&connections_.at(peer))) return peer;
    }
    return std::nullopt;
  }

  static constexpr std::int32_t kMostRanks = 8;
  std::array<fairlead_job, kMostRanks> jobs_{};
  std::array<std::uint64_t, kMostRanks> connections_{};  ///< Only their addresses count.
  const fairlead_events* events_ = nullptr;
  std::string device_;
  std::string address_;
  std::vector<std::uint64_t> room_;
};

Proxy proxy;

}  // namespace

fairlead_transport with_far_rank(const fairlead_transport& transport, int socket) {
  if (transport.flags != 0) throw Error("only a transport with addresses can reach a far rank");
  require_socket(socket);
  proxy.near = transport;
  proxy.socket = socket;
  fairlead_transport table = transport;
  table.open = [](const fairlead_job* job, std::uint32_t device, const fairlead_events* events,
                  fairlead_rail_info* info,
                  fairlead_reason* why) { return proxy.open(*job, device, *events, *info, why); };
  table.close = [](fairlead_rail* rail) { proxy.close(rail); };
  table.connect = [](auto... arguments) { return proxy.connect(arguments...); };
  table.reserve = [](auto... arguments) { return proxy.reserve(arguments...); };
  table.commit = [](auto... arguments) { proxy.commit(arguments...); };
  table.poll = [](fairlead_rail* rail) { return proxy.poll(rail); };
  if (table.disconnect != nullptr) table.disconnect = [](fairlead_connection* to) { proxy.disconnect(to); };
  return table;
}

void serve_far_rank(const fairlead_transport& transport, int socket) {
  require_socket(socket);
  Server server(transport);
  while (std::optional<Letter> request = Letter::receive_from(socket)) server.answer(*request).send_to(socket);
}

}  // namespace fairlead::test
