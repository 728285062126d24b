// The collectives that reduce.

#include <boost/container/small_vector.hpp>

#include "interpose/begin.h"

namespace fairlead::interpose {
namespace {

using collective::Collectives;
using collective::OrInPlace;
using collective::Reduction;

/// `start` gets the reduction, unless there is nothing to reduce. All members agree on that, as on `bytes`.
template <typename Start>
[[gnu::always_inline]] inline bool reduce(CollectiveCall& call, std::size_t bytes, MPI_Op op, MPI_Datatype type,
                                          const Start& start) {
  if (bytes == 0) {
    call.check_operation(op, type);
    call.run.done = true;
    return true;
  }
  const Reduction* reduction = call.reduction(op, type);
  if (reduction != nullptr) start(*reduction);
  return reduction != nullptr;
}

/// For the calls in which every rank gives and gets `count` elements, unless it `gets_nothing`.
template <auto kStart>
[[gnu::always_inline]] inline bool reduce_everywhere(CollectiveCall& call, const void* out, void* in, Count count,
                                                     MPI_Datatype type, MPI_Op op, bool gets_nothing = false) {
  const OrInPlace input = call.or_in_place(out, count, type);
  const Buffer output = call.buffer(in, gets_nothing && input ? 0 : count, type);
  return reduce(call, input ? input->bytes : output.bytes, op, type, [&](const Reduction& reduction) {
    (runtime->collectives.*kStart)(call.run, call.team(), input, output, reduction);
  });
}

bool reduce_and_scatter(CollectiveCall& call, const void* out, void* in, std::int64_t total, std::int64_t own,
                        std::span<const std::size_t> sizes, MPI_Datatype type, MPI_Op op) {
  const OrInPlace input = call.or_in_place(out, total, type);
  const Buffer output = call.buffer(in, input ? own : total, type);
  return reduce(call, input ? input->bytes : output.bytes, op, type, [&](const Reduction& reduction) {
    runtime->collectives.reduce_scatter(call.run, call.team(), input, output, reduction, sizes);
  });
}

}  // namespace

bool begin::Allreduce(CollectiveCall& call, const void* out, void* in, Count count, MPI_Datatype type, MPI_Op op,
                      MPI_Comm) {
  return reduce_everywhere<&Collectives::allreduce>(call, out, in, count, type, op);
}

bool begin::Scan(CollectiveCall& call, const void* out, void* in, Count count, MPI_Datatype type, MPI_Op op, MPI_Comm) {
  return reduce_everywhere<&Collectives::scan>(call, out, in, count, type, op);
}

bool begin::Exscan(CollectiveCall& call, const void* out, void* in, Count count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm) {
  return reduce_everywhere<&Collectives::exscan>(call, out, in, count, type, op, call.rank() == 0);
}

bool begin::Reduce(CollectiveCall& call, const void* out, void* in, Count count, MPI_Datatype type, MPI_Op op, int root,
                   MPI_Comm) {
  const bool is_root = call.is_root(root);
  if (out == MPI_IN_PLACE && !is_root) fail(call.comm(), MPI_ERR_ARG, "only the root may pass MPI_IN_PLACE");
  const OrInPlace input = call.or_in_place(out, count, type);
  const Buffer output = call.buffer(in, is_root ? count : 0, type);
  return reduce(call, input ? input->bytes : output.bytes, op, type, [&](const Reduction& reduction) {
    runtime->collectives.reduce(call.run, call.team(), input, output, reduction, root);
  });
}

bool begin::Reduce_scatter_block(CollectiveCall& call, const void* out, void* in, Count count, MPI_Datatype type,
                                 MPI_Op op, MPI_Comm) {
  return reduce_and_scatter(call, out, in, call.total(count, call.size()), count, {}, type, op);
}

bool begin::Reduce_scatter(CollectiveCall& call, const void* out, void* in, Numbers counts, MPI_Datatype type,
                           MPI_Op op, MPI_Comm) {
  require(counts.data(), "recvcounts", call.comm(), MPI_ERR_COUNT);
  boost::container::small_vector<std::size_t, 32> sizes;
  std::int64_t total = 0;
  for (int rank = 0; rank < call.size(); ++rank) {
    const std::int64_t count = counts[rank];
    if (count < 0 || __builtin_add_overflow(total, count, &total))
      fail(call.comm(), MPI_ERR_COUNT, "a count is ", count);
    sizes.push_back(count == 0 ? 0 : count * runtime->datatypes.layout_of(type, call.comm()).size());
  }
  return reduce_and_scatter(call, out, in, total, counts[call.rank()], {sizes.data(), sizes.size()}, type, op);
}

}  // namespace fairlead::interpose
