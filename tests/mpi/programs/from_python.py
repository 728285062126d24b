"""mpi4py loads MPI with RTLD_LOCAL and asks for MPI_THREAD_MULTIPLE. Two ranks."""

from array import array
from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI

world = MPI.COMM_WORLD
peer = 1 - world.rank


def swap_objects(tag):
    for length in (0, 10, 100_000):
        send = world.isend([world.rank, tag] * length, peer, tag)
        assert world.recv(source=MPI.ANY_SOURCE, tag=tag) == [peer, tag] * length
        send.wait()


assert MPI.Query_thread() == MPI.THREAD_MULTIPLE
with ThreadPoolExecutor(3) as pool:
    list(pool.map(swap_objects, range(3)))

outgoing, incoming = array("d", [world.rank] * 50_000), array("d", [-1] * 50_000)
requests = [world.Recv_init(incoming, peer), world.Send_init(outgoing, peer)]
MPI.Prequest.Startall(requests)
MPI.Request.Waitall(requests)
assert set(incoming) == {peer}
for request in requests:
    request.Free()

try:
    world.Send(outgoing, 2)
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK
else:
    raise AssertionError("a send to a rank that does not exist succeeded")

assert world.allgather(world.rank) == [0, 1]
if world.rank == 0:
    print("done")
