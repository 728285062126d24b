#include "host/neighbors.h"

#include <algorithm>
#include <vector>

namespace fairlead::host {
namespace {

using collective::Neighbors;

Neighbors in_grid(MPI_Comm comm) {
  int dimensions = 0;
  api.Cartdim_get(comm, &dimensions);
  std::vector<int> both(2 * static_cast<std::size_t>(dimensions));
  for (int dimension = 0; dimension < dimensions; ++dimension) {
    api.Cart_shift(comm, dimension, 1, &both[2 * dimension], &both[2 * dimension + 1]);
  }
  return {both, both, true};
}

// The lists have one place to spare, as the host refuses a null pointer even for an empty one.
Neighbors in_graph(MPI_Comm comm) {
  int rank = 0;
  int count = 0;
  api.Comm_rank(comm, &rank);
  api.Graph_neighbors_count(comm, rank, &count);
  std::vector<int> both(count + 1);
  api.Graph_neighbors(comm, rank, count, both.data());
  both.pop_back();
  return {both, both};
}

Neighbors in_distributed_graph(MPI_Comm comm) {
  int in = 0;
  int out = 0;
  int weighted = 0;
  api.Dist_graph_neighbors_count(comm, &in, &out, &weighted);
  Neighbors neighbors{std::vector<int>(in + 1), std::vector<int>(out + 1)};
  std::vector<int> weights(std::max(in, out) + 1);
  api.Dist_graph_neighbors(comm, in, neighbors.sources.data(), weights.data(), out, neighbors.destinations.data(),
                           weights.data());
  neighbors.sources.pop_back();
  neighbors.destinations.pop_back();
  return neighbors;
}

}  // namespace

std::shared_ptr<const Neighbors> neighbors_in(MPI_Comm comm) {
  int kind = MPI_UNDEFINED;
  api.Topo_test(comm, &kind);
  if (kind == MPI_UNDEFINED) return nullptr;
  auto neighbors = std::make_shared<Neighbors>(kind == MPI_CART    ? in_grid(comm)
                                               : kind == MPI_GRAPH ? in_graph(comm)
                                                                   : in_distributed_graph(comm));
  std::ranges::replace(neighbors->sources, MPI_PROC_NULL, Neighbors::kNobody);
  std::ranges::replace(neighbors->destinations, MPI_PROC_NULL, Neighbors::kNobody);
  return neighbors;
}

}  // namespace fairlead::host
