"""until_told.py NAME: passes checked messages round a ring, makes NAME.running, and ends once NAME.stop exists."""

import sys
from pathlib import Path

from mpi4py import MPI

name, world = sys.argv[1], MPI.COMM_WORLD
previous, following = (world.rank - 1) % world.size, (world.rank + 1) % world.size


def message(sender, lap):
    return f"{name} {sender} {lap};".encode() * (1 << lap % 16)


lap = 0
while lap < 32 or not world.bcast(Path(f"{name}.stop").exists()):
    arrived = bytearray(len(message(previous, lap)))
    world.Sendrecv(message(world.rank, lap), following, 0, arrived, previous, 0)
    if arrived != message(previous, lap):
        print(f"rank {world.rank} of {name} got wrong bytes in lap {lap}", file=sys.stderr)
        world.Abort(1)
    lap += 1
    if lap == 32:
        Path(f"{name}.running").touch()
if world.rank == 0:
    print(name, "done")
