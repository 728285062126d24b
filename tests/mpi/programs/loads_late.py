"""loads_late.py LIBRARY [FUNCTION]: loads an MPI in private, as Python's modules do, and passes a number round."""

import ctypes
import sys

host = ctypes.CDLL(sys.argv[1])
# A module's calls are bound to what is preloaded before its own libraries.
front = ctypes.CDLL(None)


def handle(symbol, number):
    """Open MPI's are the addresses of objects, and MPICH's are numbers."""
    return ctypes.byref(ctypes.c_char.in_dll(host, symbol)) if hasattr(host, symbol) else number


world, integer = handle("ompi_mpi_comm_world", 0x44000000), handle("ompi_mpi_int", 0x4C000405)
rank, ranks, number, status = ctypes.c_int(), ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(64)
front.MPI_Init(None, None)
for name in sys.argv[2:]:
    getattr(front, name)()
host.MPI_Comm_rank(world, ctypes.byref(rank))
host.MPI_Comm_size(world, ctypes.byref(ranks))
number.value, previous = rank.value, (rank.value - 1) % ranks.value
front.MPI_Sendrecv_replace(
    ctypes.byref(number), 1, integer, (rank.value + 1) % ranks.value, 0, previous, 0, world, status
)
assert number.value == previous
front.MPI_Finalize()
sys.stdout.write("done\n")  # In one piece, as every rank writes it.
