#pragma once

#include "interpose/collective_call.h"

/// Each checks the arguments of its collective and starts it, or returns false to leave it to the host. It serves all
/// the forms: blocking, nonblocking and large-count.
namespace fairlead::interpose::begin {

bool Barrier(CollectiveCall& call, MPI_Comm);
bool Bcast(CollectiveCall& call, void* data, Count count, MPI_Datatype type, int root, MPI_Comm);
bool Gather(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in, Count in_count,
            MPI_Datatype in_type, int root, MPI_Comm);
bool Gatherv(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in, Numbers in_counts,
             Numbers in_places, MPI_Datatype in_type, int root, MPI_Comm);
bool Scatter(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in, Count in_count,
             MPI_Datatype in_type, int root, MPI_Comm);
bool Scatterv(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places, MPI_Datatype out_type,
              void* in, Count in_count, MPI_Datatype in_type, int root, MPI_Comm);
bool Allgather(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in, Count in_count,
               MPI_Datatype in_type, MPI_Comm);
bool Allgatherv(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                Numbers in_counts, Numbers in_places, MPI_Datatype in_type, MPI_Comm);
bool Alltoall(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in, Count in_count,
              MPI_Datatype in_type, MPI_Comm);
bool Alltoallv(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places, MPI_Datatype out_type,
               void* in, Numbers in_counts, Numbers in_places, MPI_Datatype in_type, MPI_Comm);
bool Alltoallw(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places,
               const MPI_Datatype* out_types, void* in, Numbers in_counts, Numbers in_places,
               const MPI_Datatype* in_types, MPI_Comm);
bool Neighbor_allgather(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                        Count in_count, MPI_Datatype in_type, MPI_Comm);
bool Neighbor_allgatherv(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                         Numbers in_counts, Numbers in_places, MPI_Datatype in_type, MPI_Comm);
bool Neighbor_alltoall(CollectiveCall& call, const void* out, Count out_count, MPI_Datatype out_type, void* in,
                       Count in_count, MPI_Datatype in_type, MPI_Comm);
bool Neighbor_alltoallv(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places,
                        MPI_Datatype out_type, void* in, Numbers in_counts, Numbers in_places, MPI_Datatype in_type,
                        MPI_Comm);
bool Neighbor_alltoallw(CollectiveCall& call, const void* out, Numbers out_counts, Numbers out_places,
                        const MPI_Datatype* out_types, void* in, Numbers in_counts, Numbers in_places,
                        const MPI_Datatype* in_types, MPI_Comm);
bool Allreduce(CollectiveCall& call, const void* out, void* in, Count count, MPI_Datatype type, MPI_Op op, MPI_Comm);
bool Scan(CollectiveCall& call, const void* out, void* in, Count count, MPI_Datatype type, MPI_Op op, MPI_Comm);
bool Exscan(CollectiveCall& call, const void* out, void* in, Count count, MPI_Datatype type, MPI_Op op, MPI_Comm);
bool Reduce(CollectiveCall& call, const void* out, void* in, Count count, MPI_Datatype type, MPI_Op op, int root,
            MPI_Comm);
bool Reduce_scatter_block(CollectiveCall& call, const void* out, void* in, Count count, MPI_Datatype type, MPI_Op op,
                          MPI_Comm);
bool Reduce_scatter(CollectiveCall& call, const void* out, void* in, Numbers counts, MPI_Datatype type, MPI_Op op,
                    MPI_Comm);

}  // namespace fairlead::interpose::begin
