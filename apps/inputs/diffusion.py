"""Diffusion with subarray halos, persistent requests and Iallreduce, then a gathering of pickled records."""

import hashlib

import numpy as np
from mpi4py import MPI

SIDE = 64
STEPS = 80_000
RECORDS = 5000

ring = MPI.COMM_WORLD.Create_cart([MPI.COMM_WORLD.size], periods=[True])
left, right = ring.Shift(0, 1)
field = np.random.default_rng(ring.rank).random((SIDE, SIDE + 2))
columns = [MPI.DOUBLE.Create_subarray(field.shape, (SIDE, 1), (0, at)).Commit() for at in (0, 1, SIDE, SIDE + 1)]
halos = [
    ring.Recv_init([field, 1, columns[0]], left, 0),
    ring.Recv_init([field, 1, columns[3]], right, 1),
    ring.Send_init([field, 1, columns[2]], right, 0),
    ring.Send_init([field, 1, columns[1]], left, 1),
]

total = np.zeros(1)
for _ in range(STEPS):
    MPI.Prequest.Startall(halos)
    MPI.Request.Waitall(halos)
    total[0] = field[0, 1:-1].sum()
    summing = ring.Iallreduce(MPI.IN_PLACE, total)
    field[:, 1:-1] += 1e-3 * (field[:, 2:] + field[:, :-2] - 2 * field[:, 1:-1])
    summing.Wait()

if ring.rank == 0:
    sums = sorted(float(ring.recv()["row"].sum()) for _ in range(RECORDS * (ring.size - 1)))
    print(
        "result",
        total[0].hex(),
        sum(sums, 0.0).hex(),
        hashlib.sha256(np.array(ring.gather(field)).tobytes()).hexdigest(),
    )
else:
    for number in range(RECORDS):
        ring.send({"number": number, "row": field[number % SIDE]}, 0, number)
    ring.gather(field)
