#include "host/circle.h"

#include <array>
#include <cstdint>
#include <utility>

#include "base/backoff.h"
#include "base/error.h"
#include "engine/pipe.h"
#include "host/failure.h"

namespace fairlead::host {
namespace {

constexpr const char* kPurpose = "carry Fairlead's own messages";
constexpr const char* kCure =
    ". Every rank needs the library: start each with `fairlead run`, or pass LD_PRELOAD to all hosts (mpirun -x "
    "LD_PRELOAD).";

int as_count(std::size_t bytes) {
  if (!std::in_range<int>(bytes)) throw Error("cannot ", kPurpose, ": ", bytes, " bytes are too many for MPI");
  return static_cast<int>(bytes);
}

void await(int started, MPI_Request& request, Clock::time_point start, Seconds patience) {
  int done = 0;
  for (Backoff backoff; started == MPI_SUCCESS && done == 0 && since(start) < patience; backoff.pause()) {
    started = api.Test(&request, &done, MPI_STATUS_IGNORE);
  }
  if (started != MPI_SUCCESS || done == 0) {
    fatal(concat("only some ranks have loaded Fairlead: the others did not answer within ",
                 static_cast<int>(patience.count()), " s (FAIRLEAD_START_SECONDS)", kCure));
  }
}

}  // namespace

Circle::Circle(MPI_Comm comm) : comm_(comm) {
  api.Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  api.Comm_rank(comm_, &rank_);
  api.Comm_size(comm_, &size_);
}

Circle::Circle(Circle&& other) noexcept
    : comm_(other.comm_),
      frees_comm_(std::exchange(other.frees_comm_, false)),
      rank_(other.rank_),
      size_(other.size_) {}

Circle::~Circle() {
  if (frees_comm_) api.Comm_free(&comm_);
}

// Ranks without the library may be making calls of their own that match these. So the first carries no data, and the
// last proves that every rank runs this version.
Circle Circle::call_roll(Seconds patience) {
  const Clock::time_point start = Clock::now();
  MPI_Request request{};
  await(api.Ibarrier(MPI_COMM_WORLD, &request), request, start, patience);
  MPI_Comm comm{};
  await(api.Comm_idup(MPI_COMM_WORLD, &comm, &request), request, start, patience);
  Circle circle(comm);
  // A failed link can leave an unreceived message on this one, and MPICH 5.0 then fails to free it.
  circle.frees_comm_ = !is_newer_mpich();

  const std::uint64_t password = std::hash<std::string_view>{}("fairlead " FAIRLEAD_VERSION);
  const std::array<std::uint64_t, 2> mine = {password, ~password};
  std::array<std::uint64_t, 2> common{};
  await(api.Iallreduce(mine.data(), common.data(), 2, MPI_UINT64_T, MPI_BAND, comm, &request), request, start,
        patience);
  if (common != mine) fatal(concat("only some ranks have loaded Fairlead " FAIRLEAD_VERSION, kCure));
  return circle;
}

Circle Circle::on_this_node() const {
  MPI_Comm node{};
  check(api.Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node), "find the ranks of this node");
  return Circle(node);
}

Circle Circle::alone() {
  MPI_Comm self{};
  check(api.Comm_split(MPI_COMM_SELF, 0, 0, &self), "make a communicator");
  return Circle(self);
}

void Circle::broadcast_bytes(void* data, std::size_t bytes, int root) const {
  check(api.Bcast(data, as_count(bytes), MPI_BYTE, root, comm_), kPurpose);
}

void Circle::allgather_bytes(const void* mine, std::size_t bytes, void* all) const {
  const int count = as_count(bytes);
  check(api.Allgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, comm_), kPurpose);
}

// One rank at a time, as the total may pass what an int counts.
std::vector<std::string> Circle::gather(const std::string& mine) const {
  const std::vector<int> lengths = everyones(as_count(mine.size()));
  if (rank_ != 0) {
    check(api.Send(mine.data(), lengths[rank_], MPI_BYTE, 0, kSummaryTag, comm_), kPurpose);
    return {};
  }
  std::vector<std::string> all = {mine};
  for (int rank = 1; rank < size_; ++rank) {
    std::string& theirs = all.emplace_back(lengths[rank], '\0');
    check(api.Recv(theirs.data(), lengths[rank], MPI_BYTE, rank, kSummaryTag, comm_, MPI_STATUS_IGNORE), kPurpose);
  }
  return all;
}

void Circle::barrier() const { check(api.Barrier(comm_), kPurpose); }

int Circle::minimum(int mine) const {
  check(api.Allreduce(MPI_IN_PLACE, &mine, 1, MPI_INT, MPI_MIN, comm_), kPurpose);
  return mine;
}

void Circle::warn_once(std::vector<std::string> warnings) const {
  for (int first = 0; (first = minimum(warnings.empty() ? size_ : rank_)) != size_;) {
    std::string text = first == rank_ ? warnings.front() : "";
    broadcast(text, first);
    if (first == rank_) warn(text);
    std::erase(warnings, text);
  }
}

void Circle::stop_on(const std::optional<std::string>& problem) const {
  const int first = minimum(problem ? rank_ : size_);
  if (first == size_) return;
  if (first == rank_) fatal(problem.value_or(""));
  api.Barrier(comm_);  // Which the end of the job cuts short.
  std::_Exit(EXIT_FAILURE);
}

}  // namespace fairlead::host
