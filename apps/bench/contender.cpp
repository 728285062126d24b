#include "bench/contender.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "bench/memory.h"
#include "host/runtime.h"

namespace fairlead::bench {
namespace {

using host::runtime;

class Library final : public Contender {
 public:
  Library(std::string name, const host::Api& functions, const Team& team)
      : Contender(std::move(name)), comm_(team.comm), other_(1 - team.rank) {
    calls = functions;
  }
  ~Library() override { forget_type(); }

  void describe(std::size_t count, bool strided) override {
    forget_type();
    doubles_ = count;
    count_ = strided ? 1 : static_cast<int>(count);
    if (!strided) return;
    MPI_Type_vector(static_cast<int>(count / Extent::kBlock), Extent::kBlock, 2 * Extent::kBlock, MPI_DOUBLE, &type_);
    MPI_Type_commit(&type_);
  }

  void send(const double* data) override { calls.Send(data, count_, type_, other_, 0, comm_); }
  void receive(double* data) override { calls.Recv(data, count_, type_, other_, 0, comm_, MPI_STATUS_IGNORE); }

  void send_many(const double* data, std::size_t messages) override {
    for (std::size_t index = 0; index < messages; ++index) {
      calls.Isend(data + index * doubles_, count_, type_, other_, 0, comm_, &requests_[index]);
    }
    calls.Waitall(static_cast<int>(messages), requests_.data(), MPI_STATUSES_IGNORE);
  }

  void receive_many(double* data, std::size_t messages) override {
    for (std::size_t index = 0; index < messages; ++index) {
      calls.Irecv(data + index * doubles_, count_, type_, other_, 0, comm_, &requests_[index]);
    }
    calls.Waitall(static_cast<int>(messages), requests_.data(), MPI_STATUSES_IGNORE);
  }

  void answer() override { calls.Send(nullptr, 0, MPI_BYTE, other_, 0, comm_); }
  void await_answer() override { calls.Recv(nullptr, 0, MPI_BYTE, other_, 0, comm_, MPI_STATUS_IGNORE); }

 private:
  void forget_type() {
    if (type_ != MPI_DOUBLE) MPI_Type_free(&type_);
    type_ = MPI_DOUBLE;
  }

  MPI_Comm comm_;
  int other_;
  std::size_t doubles_ = 0;
  int count_ = 0;
  MPI_Datatype type_ = MPI_DOUBLE;
  std::array<MPI_Request, kWindow> requests_{};
};

std::string text_of(const Candidate& candidate) {
  const Protocol protocol = candidate.route.protocol;
  return protocol == Protocol::kStripe ? "stripe"
                                       : route_text(candidate.transport, candidate.device, name_of(protocol));
}

/// MPI cannot name a route, so this goes straight to the engine.
class Forced final : public Contender {
 public:
  Forced(Candidate route, int other) : Contender(text_of(route)), route_(std::move(route)), other_(other) {}

  bool takes(std::size_t bytes) const override { return bytes <= route_.max_bytes; }

  void describe(std::size_t count, bool strided) override {
    constexpr std::size_t kBlockBytes = Extent::kBlock * sizeof(double);
    doubles_ = count;
    elements_ = strided ? count / Extent::kBlock : count;
    element_ = strided ? Layout::bytes(kBlockBytes).resized(2 * kBlockBytes) : Layout::bytes(sizeof(double));
  }

  void send(const double* data) override { send_many(data, 1); }
  void receive(double* data) override { receive_many(data, 1); }

  void send_many(const double* data, std::size_t messages) override {
    run(sends_, data, messages, engine_.config().rank, [&](Send& send) { engine_.start(send, other_, &route_.route); });
  }
  void receive_many(double* data, std::size_t messages) override {
    run(receives_, data, messages, other_, [&](Receive& receive) { engine_.start(receive); });
  }

  void answer() override { MPI_Send(nullptr, 0, MPI_BYTE, other_, 0, MPI_COMM_WORLD); }
  void await_answer() override { MPI_Recv(nullptr, 0, MPI_BYTE, other_, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

 private:
  template <typename Operations, typename Start>
  void run(Operations& operations, const double* data, std::size_t messages, int source, const Start& start) {
    for (std::size_t index = 0; index < messages; ++index) {
      operations[index].envelope = {context_of(host::Communicators::kMeasuringId, Channel::kPointToPoint), source, 0};
      operations[index].buffer = Buffer::of(data + index * doubles_, elements_, element_);
      engine_.classify(operations[index].buffer);
      start(operations[index]);
    }
    for (std::size_t index = 0; index < messages; ++index) {
      engine_.progress_until([&] { return operations[index].done; });
    }
  }

  Engine& engine_ = runtime->engine;
  Candidate route_;
  int other_;
  std::size_t doubles_ = 0;
  std::size_t elements_ = 0;
  Layout element_;
  std::array<Send, kWindow> sends_;
  std::array<Receive, kWindow> receives_;
};

/// A host that cannot take device memory gets copies in host memory, which only its tests bring back.
host::Api staged_host() {
  host::Api calls = host::relay;
  calls.Waitall = [](int count, MPI_Request* requests, MPI_Status* statuses) {
    return runtime->poll_until([&](int* done) { return host::relay.Testall(count, requests, done, statuses); });
  };
  static constexpr auto kWait = [](MPI_Request request) { return runtime->wait_for_host(&request, MPI_STATUS_IGNORE); };
  calls.Send = [](const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    MPI_Request request = MPI_REQUEST_NULL;
    host::relay.Isend(data, count, type, to, tag, comm, &request);
    return kWait(request);
  };
  calls.Recv = [](void* data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status*) {
    MPI_Request request = MPI_REQUEST_NULL;
    host::relay.Irecv(data, count, type, from, tag, comm, &request);
    return kWait(request);
  };
  return calls;
}

/// The program has the library built in, so these names are Fairlead's.
host::Api fairleads_calls() {
  host::Api calls;
  calls.Send = MPI_Send;
  calls.Recv = MPI_Recv;
  calls.Isend = MPI_Isend;
  calls.Irecv = MPI_Irecv;
  calls.Waitall = MPI_Waitall;
  calls.Barrier = MPI_Barrier;
  calls.Allreduce = MPI_Allreduce;
  calls.Bcast = MPI_Bcast;
  calls.Alltoall = MPI_Alltoall;
  calls.Allgather = MPI_Allgather;
  return calls;
}

/// What a rank tells its partner of a route.
struct Offered {
  RouteName name;
  std::size_t max_bytes;
};

std::vector<Offered> trade(const std::vector<Offered>& mine, const Team& pair) {
  const auto swap = [&](const void* out, std::size_t out_bytes, void* in, std::size_t in_bytes) {
    MPI_Sendrecv(out, static_cast<int>(out_bytes), MPI_BYTE, 1 - pair.rank, 0, in, static_cast<int>(in_bytes), MPI_BYTE,
                 1 - pair.rank, 0, pair.comm, MPI_STATUS_IGNORE);
  };
  const std::size_t count = mine.size();
  std::size_t their_count = 0;
  swap(&count, sizeof count, &their_count, sizeof count);
  std::vector<Offered> theirs(their_count);
  swap(mine.data(), count * sizeof(Offered), theirs.data(), their_count * sizeof(Offered));
  return theirs;
}

}  // namespace

std::string route_text(const std::string& transport, const std::string& device, std::string_view protocol) {
  // A device that is a path would only blur the name.
  const bool names_device = !device.empty() && device != transport && !device.starts_with('/');
  return concat(transport, names_device ? ":" + device : "", "/", protocol);
}

Contenders both_libraries(const Team& team, bool on_gpu) {
  Contenders contenders;
  contenders.push_back(std::make_unique<Library>("host", on_gpu ? staged_host() : host::api, team));
  contenders.push_back(std::make_unique<Library>("fairlead", fairleads_calls(), team));
  return contenders;
}

void add_forced_routes(Contenders& contenders, const Team& pair, bool on_gpu, bool strided) {
  Engine& engine = runtime->engine;
  const Layout any_layout;
  engine.progress_until([&] { return engine.is_connected(pair.other); });
  std::vector<Candidate> open = engine.candidates(
      pair.other,
      {.layout = strided ? &any_layout : nullptr, .memory = on_gpu ? FAIRLEAD_MEMORY_GPU : FAIRLEAD_MEMORY_HOST});
  std::vector<Offered> mine(open.size());
  std::ranges::transform(open, mine.begin(), [&](const Candidate& one) {
    return Offered{engine.router().name_of(one.route), one.max_bytes};
  });
  const std::vector<Offered> theirs = trade(mine, pair);
  for (const Offered& firsts : pair.rank == 0 ? mine : theirs) {
    const auto here = std::ranges::find(mine, firsts.name, &Offered::name);
    const auto there = std::ranges::find(theirs, firsts.name, &Offered::name);
    if (here == mine.end() || there == theirs.end()) continue;
    Candidate route = open[here - mine.begin()];
    route.max_bytes = std::min(here->max_bytes, there->max_bytes);
    contenders.push_back(std::make_unique<Forced>(std::move(route), pair.other));
  }
}

}  // namespace fairlead::bench
