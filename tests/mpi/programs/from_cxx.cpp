// A C++ program whose MPI lives in a static object, so that it starts before main() and ends after it. Two ranks.
#include <mpi.h>

#include <complex>
#include <cstdio>
#include <stdexcept>
#include <vector>

namespace {

struct Mpi {
  Mpi() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  }
  ~Mpi() {
    if (!swaps(10)) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Finalize();
    if (rank == 0) std::puts("done");
  }

  bool swaps(int count) const {
    using Values = std::vector<std::complex<double>>;
    Values values(count, {1.0 * rank, 0.5});
    MPI_Sendrecv_replace(values.data(), count, MPI_CXX_DOUBLE_COMPLEX, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    return values == Values(count, {1.0 - rank, 0.5});
  }

  int rank = 0;
};

const Mpi mpi;

// The library brings C++ code of its own into the process, which must leave the program's exceptions working.
bool catches_exceptions() {
  try {
    return std::vector<int>().at(mpi.rank) < 0;
  } catch (const std::out_of_range&) {
    return true;
  }
}

void throw_error(MPI_Comm*, int*, ...) { throw std::runtime_error("MPI"); }

// One error is Fairlead's, and one the host's. Each library must be whole after the throw.
bool handlers_may_throw() {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(throw_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Errhandler_free(&handler);
  int caught = 0;
  for (int round = 0; round < 4; ++round) {
    try {
      if (round % 2 == 0) MPI_Send(&round, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
      if (round % 2 == 1) MPI_Comm_split(MPI_COMM_WORLD, 0, 0, nullptr);
    } catch (const std::runtime_error&) {
      ++caught;
    }
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  return caught == 4;
}

}  // namespace

int main() { return mpi.swaps(1) && catches_exceptions() && handlers_may_throw() && mpi.swaps(100000) ? 0 : 1; }
