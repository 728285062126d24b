#include "interpose/collective_call.h"

#include <algorithm>
#include <climits>

#include "host/neighbors.h"

namespace fairlead::interpose {
namespace {

bool is_logical(Operator op) { return op >= Operator::kLogicalAnd && op <= Operator::kLogicalXor; }

bool holds_floats(Scalar scalar) {
  return (scalar >= Scalar::kFloat && scalar <= Scalar::kComplexQuad) || scalar >= Scalar::kFloatInt32;
}

const collective::Reduction* leave_to_host(host::HostCause cause) {
  host::note_left_to_host(cause);
  return nullptr;
}

// The host calls the function, as only it knows in which language that was given.
collective::Reduction::Function function_of(MPI_Op op, MPI_Datatype type, std::ptrdiff_t extent) {
  return [=](const void* in, void* inout, std::size_t count) {
    for (std::size_t done = 0; done < count; done += INT_MAX) {
      const std::ptrdiff_t offset = static_cast<std::ptrdiff_t>(done) * extent;
      host::check(api.Reduce_local(displaced(static_cast<const std::byte*>(in), offset),
                                   displaced(static_cast<std::byte*>(inout), offset),
                                   static_cast<int>(std::min<std::size_t>(count - done, INT_MAX)), type, op),
                  "call the program's reduction");
    }
  };
}

}  // namespace

CollectiveCall::UserReduction::UserReduction(MPI_Op op, MPI_Datatype type, const Layout& element)
    : op(runtime->held_operations, op), type(runtime->held_datatypes, type) {
  int commutes = 0;
  api.Op_commutative(op, &commutes);
  reduction = collective::Reduction::user(function_of(op, type, element.extent()), &element, commutes != 0);
}

void CollectiveCall::DeleteUser::operator()(UserReduction* user) const { delete user; }

const collective::Neighbors& CollectiveCall::neighbors() const {
  if (!team().neighbors()) team().set_neighbors(host::neighbors_in(comm()));
  if (!team().neighbors()) fail(comm(), MPI_ERR_TOPOLOGY, "the communicator has no topology");
  return *team().neighbors();
}

const collective::Reduction* CollectiveCall::reduction(MPI_Op op, MPI_Datatype type) {
  host::Runtime::LastReduction& last = runtime->last_reduction;
  if (op == last.op && type == last.type && op != MPI_Op{}) return &last.reduction;

  const std::optional<Operator>& meaning = runtime->scalars.operator_of(op);
  const auto scalar = meaning ? runtime->scalars.type_of(type) : std::nullopt;
  if (!meaning || !scalar || (is_logical(*meaning) && !scalar->takes_logic)) return unusual_reduction(op, type);
  auto found = collective::Reduction::predefined(*meaning, scalar->scalar, runtime->sums == Sums::kExact);
  if (!found) return unusual_reduction(op, type);
  if (runtime->sums == Sums::kHost && holds_floats(scalar->scalar)) return leave_to_host(host::HostCause::kHostSums);
  last = {op, type, std::move(*found)};
  return &last.reduction;
}

void CollectiveCall::check_operation(MPI_Op op, MPI_Datatype type) {
  require_reducing(op);
  if (host::is_null(type, MPI_DATATYPE_NULL)) return;
  if (runtime->scalars.operator_of(op) && runtime->scalars.type_of(type)) reduction(op, type);
}

void CollectiveCall::require_reducing(MPI_Op op) const {
  if (host::is_null(op, MPI_OP_NULL)) fail(comm(), MPI_ERR_OP, "the operation is MPI_OP_NULL");
  if (op == MPI_REPLACE || op == MPI_NO_OP) fail(comm(), MPI_ERR_OP, "the operation is for one-sided calls only");
}

const collective::Reduction* CollectiveCall::unusual_reduction(MPI_Op op, MPI_Datatype type) {
  require_reducing(op);
  if (runtime->scalars.operator_of(op)) {
    // Hosts allow more than the standard does, such as sums of MPI_BYTE, and programs count on it.
    if (runtime->host_reduces(op, type)) return leave_to_host(host::HostCause::kUnknownReduction);
    fail(comm(), MPI_ERR_OP, "the operation is not defined on this datatype");
  }
  if (runtime->sums == Sums::kHost) return leave_to_host(host::HostCause::kHostSums);
  user_.reset(new UserReduction(op, type, runtime->datatypes.layout_of(type, comm())));
  return &user_->reduction;
}

}  // namespace fairlead::interpose
