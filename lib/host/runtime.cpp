#include "host/runtime.h"

#include <array>
#include <utility>

#include "host/progress.h"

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
  if (has_sessions || thread_level() == MPI_THREAD_MULTIPLE) lock.enable();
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

void Runtime::copy(const Buffer& from, const Buffer& to) {
  const std::array<LayoutRef, 2> layouts = {from.layout, to.layout};  // Other threads may free them meanwhile.
  Copy copy;
  copy.from = from;
  copy.buffer = to;
  engine.copier().start(copy);
  wait_until([&] { return copy.done; });
}

std::unique_ptr<std::byte[]> Runtime::copy_of(const Buffer& buffer) {
  auto packed = std::make_unique_for_overwrite<std::byte[]>(buffer.bytes);
  if (is_on_gpu(buffer)) {
    copy(buffer, Buffer::of(packed.get(), buffer.bytes));
  } else {
    buffer.pack(0, packed.get(), buffer.bytes);
  }
  return packed;
}

}  // namespace fairlead::host
