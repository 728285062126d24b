// The collectives that only move data.

#include <algorithm>
#include <span>

#include "interpose/begin.h"

namespace fairlead::interpose {
namespace {

using Blocks = CollectiveCall::Blocks;

collective::Collectives& collectives() { return runtime->collectives; }

collective::Blocks view(const Blocks& blocks) { return {blocks.data(), blocks.size()}; }

/// A buffer that only missing neighbours would use is never touched, so it may lie anywhere.
std::size_t if_any_exists(std::span<const int> peers, std::size_t blocks) {
  return std::ranges::all_of(peers, [](int peer) { return peer == collective::Neighbors::kNobody; }) ? 0 : blocks;
}

/// The one block that every rank has in a gather or scatter. Only the root may leave it in place.
collective::OrInPlace own_block(const CollectiveCall& call, bool is_root, const void* data, Count count,
                                MPI_Datatype type) {
  if (data == MPI_IN_PLACE && !is_root) fail(call.comm(), MPI_ERR_ARG, "only the root may pass MPI_IN_PLACE");
  return call.or_in_place(data, count, type);
}

template <typename Types>
bool exchange_all(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places, Types out_types,
                  void* in, Numbers in_counts, Numbers in_places, Types in_types) {
  const Blocks inputs = call.blocks(out, out_counts, out_places, out_types, out == MPI_IN_PLACE ? 0 : call.size());
  const Blocks outputs = call.blocks(in, in_counts, in_places, in_types, call.size());
  collectives().alltoallv(call.run, call.team(), view(inputs), view(outputs));
  return true;
}

template <typename Types>
bool exchange_with_neighbors(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places,
                             Types out_types, void* in, Numbers in_counts, Numbers in_places, Types in_types) {
  const collective::Neighbors& neighbors = call.neighbors();
  const Blocks inputs =
      call.blocks(out, out_counts, out_places, out_types, neighbors.destinations.size(), neighbors.destinations);
  const Blocks outputs = call.blocks(in, in_counts, in_places, in_types, neighbors.sources.size(), neighbors.sources);
  collectives().neighbor_alltoallv(call.run, call.team(), view(inputs), view(outputs));
  return true;
}

}  // namespace

bool begin::Barrier(CollectiveCall& call, MPI_Comm) {
  collectives().barrier(call.run, call.team());
  return true;
}

bool begin::Bcast(CollectiveCall& call, void* data, Count count, MPI_Datatype type, int root, MPI_Comm) {
  call.is_root(root);
  collectives().bcast(call.run, call.team(), call.buffer(data, count, type), root);
  return true;
}

bool begin::Gather(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                   Count in_count, MPI_Datatype in_type, int root, MPI_Comm) {
  const bool is_root = call.is_root(root);
  const auto input = own_block(call, is_root, out, out_count, out_type);
  collectives().gather(call.run, call.team(), input, call.buffer(in, is_root ? in_count : 0, in_type, call.size()),
                       root);
  return true;
}

bool begin::Gatherv(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                    Numbers in_counts, Numbers in_places, MPI_Datatype in_type, int root, MPI_Comm) {
  const bool is_root = call.is_root(root);
  const auto input = own_block(call, is_root, out, out_count, out_type);
  const Blocks outputs = call.blocks(in, in_counts, in_places, in_type, is_root ? call.size() : 0);
  collectives().gatherv(call.run, call.team(), input, view(outputs), root);
  return true;
}

bool begin::Scatter(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                    Count in_count, MPI_Datatype in_type, int root, MPI_Comm) {
  const bool is_root = call.is_root(root);
  const Buffer input = call.buffer(out, is_root ? out_count : 0, out_type, call.size());
  collectives().scatter(call.run, call.team(), input, own_block(call, is_root, in, in_count, in_type), root);
  return true;
}

bool begin::Scatterv(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places,
                     MPI_Datatype out_type, void* in, Count in_count, MPI_Datatype in_type, int root, MPI_Comm) {
  const bool is_root = call.is_root(root);
  const Blocks inputs = call.blocks(out, out_counts, out_places, out_type, is_root ? call.size() : 0);
  collectives().scatterv(call.run, call.team(), view(inputs), own_block(call, is_root, in, in_count, in_type), root);
  return true;
}

bool begin::Allgather(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                      Count in_count, MPI_Datatype in_type, MPI_Comm) {
  const auto input = call.or_in_place(out, out_count, out_type);
  collectives().allgather(call.run, call.team(), input, call.buffer(in, in_count, in_type, call.size()));
  return true;
}

bool begin::Allgatherv(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                       Numbers in_counts, Numbers in_places, MPI_Datatype in_type, MPI_Comm) {
  const auto input = call.or_in_place(out, out_count, out_type);
  const Blocks outputs = call.blocks(in, in_counts, in_places, in_type, call.size());
  collectives().allgatherv(call.run, call.team(), input, view(outputs));
  return true;
}

bool begin::Alltoall(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                     Count in_count, MPI_Datatype in_type, MPI_Comm) {
  const auto input = call.or_in_place(out, out_count, out_type, call.size());
  collectives().alltoall(call.run, call.team(), input, call.buffer(in, in_count, in_type, call.size()));
  return true;
}

bool begin::Alltoallv(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places,
                      MPI_Datatype out_type, void* in, Numbers in_counts, Numbers in_places, MPI_Datatype in_type,
                      MPI_Comm) {
  return exchange_all(call, out, out_counts, out_places, out_type, in, in_counts, in_places, in_type);
}

bool begin::Alltoallw(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places,
                      const MPI_Datatype* out_types, void* in, Numbers in_counts, Numbers in_places,
                      const MPI_Datatype* in_types, MPI_Comm) {
  return exchange_all(call, out, out_counts, out_places, out_types, in, in_counts, in_places, in_types);
}

bool begin::Neighbor_allgather(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                               Count in_count, MPI_Datatype in_type, MPI_Comm) {
  const collective::Neighbors& neighbors = call.neighbors();
  const Buffer input = call.buffer(out, out_count, out_type, if_any_exists(neighbors.destinations, 1));
  const Buffer output = call.buffer(in, in_count, in_type, if_any_exists(neighbors.sources, neighbors.sources.size()));
  collectives().neighbor_allgather(call.run, call.team(), input, output);
  return true;
}

bool begin::Neighbor_allgatherv(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                                Numbers in_counts, Numbers in_places, MPI_Datatype in_type, MPI_Comm) {
  const collective::Neighbors& neighbors = call.neighbors();
  const Buffer input = call.buffer(out, out_count, out_type, if_any_exists(neighbors.destinations, 1));
  const Blocks outputs = call.blocks(in, in_counts, in_places, in_type, neighbors.sources.size(), neighbors.sources);
  collectives().neighbor_allgatherv(call.run, call.team(), input, view(outputs));
  return true;
}

bool begin::Neighbor_alltoall(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                              Count in_count, MPI_Datatype in_type, MPI_Comm) {
  const collective::Neighbors& neighbors = call.neighbors();
  const Buffer input =
      call.buffer(out, out_count, out_type, if_any_exists(neighbors.destinations, neighbors.destinations.size()));
  const Buffer output = call.buffer(in, in_count, in_type, if_any_exists(neighbors.sources, neighbors.sources.size()));
  collectives().neighbor_alltoall(call.run, call.team(), input, output);
  return true;
}

bool begin::Neighbor_alltoallv(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places,
                               MPI_Datatype out_type, void* in, Numbers in_counts, Numbers in_places,
                               MPI_Datatype in_type, MPI_Comm) {
  return exchange_with_neighbors(call, out, out_counts, out_places, out_type, in, in_counts, in_places, in_type);
}

bool begin::Neighbor_alltoallw(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places,
                               const MPI_Datatype* out_types, void* in, Numbers in_counts, Numbers in_places,
                               const MPI_Datatype* in_types, MPI_Comm) {
  return exchange_with_neighbors(call, out, out_counts, out_places, out_types, in, in_counts, in_places, in_types);
}

}  // namespace fairlead::interpose
