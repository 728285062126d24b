#include "host/runtime.h"

#include <utility>

namespace fairlead::host {
namespace {

EngineConfig with_pipe(EngineConfig config, Pipe& pipe) {
  config.pipe = &pipe;
  return config;
}

}  // namespace

Runtime::Runtime(const Circle& world, EngineConfig config, Sums sums)
    : sums(sums),
      pipe(world.comm()),
      engine(with_pipe(std::move(config), pipe)),
      collectives(engine),
      communicators(world.rank(), world.size()),
      datatypes(world.comm()),
      requests(world.comm()),
      buffered(engine),
      alone_(Circle::alone()) {
  int* limit = nullptr;
  int found = 0;
  api.Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &limit, &found);
  tag_limit = *limit;
  int level = MPI_THREAD_SINGLE;
  api.Query_thread(&level);
  if (level == MPI_THREAD_MULTIPLE) lock.enable();
}

bool Runtime::host_reduces(MPI_Op op, MPI_Datatype type) const {
  char nothing = 0;
  return api.Allreduce(MPI_IN_PLACE, &nothing, 0, type, op, alone_.comm()) == MPI_SUCCESS;
}

std::vector<CollectiveCalls> Runtime::collective_calls() const {
  std::vector<CollectiveCalls> all;
  for (const auto& [kind, algorithm, calls] : collectives.tallies()) {
    all.push_back({std::string(name_of(kind)), std::string(name_of(algorithm)), calls});
  }
  return all;
}

void Runtime::fence(collective::Team& team) {
  collective::Run run;
  collectives.barrier(run, team);
  wait_until([&] { return run.done; });
}

std::unique_ptr<std::byte[]> Runtime::copy_of(const Buffer& buffer) {
  auto copy = std::make_unique_for_overwrite<std::byte[]>(buffer.bytes);
  if (buffer.memory != FAIRLEAD_MEMORY_GPU) {
    buffer.pack(0, copy.get(), buffer.bytes);
    return copy;
  }
  // The engine knows how to stage it.
  const LayoutRef layout = buffer.layout;
  Send send;
  Receive receive;
  send.envelope = receive.envelope = {context_of(Communicators::kSelfId, Channel::kSubgroup)};
  send.buffer = buffer;
  receive.buffer = Buffer::of(copy.get(), buffer.bytes);
  engine.start(receive);
  engine.start(send, engine.config().rank);
  wait_until([&] { return send.done && receive.done; });
  return copy;
}

}  // namespace fairlead::host
