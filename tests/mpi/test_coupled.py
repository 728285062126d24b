"""A Fortran job shaped like a coupled climate model: an atmosphere, an ocean, and output servers."""

import functools
from array import array

import pytest
from launcher import ROUTES, built

NX, NY, LEVELS, STEPS = 96, 37, 4, 6


@functools.cache
def history():
    """What the servers must write, worked out in one piece: fields[model][level][row][column] for each step."""
    columns, rows, levels = (range(1, count + 1) for count in (NX, NY, LEVELS))
    fields = [[[[(i * j + 7 * k + 100 * m) % 1009 for i in columns] for j in rows] for k in levels] for m in (1, 2)]

    def advanced(plane, k, surface):
        return [
            [(3 * plane[j - 1][i] + plane[(j + 1) % NY][i] + k * surface[j][i]) % 1009 for i in range(NX)]
            for j in range(NY)
        ]

    values = array("d")
    for _ in range(STEPS):
        values.extend(value for field in fields for plane in field for row in plane for value in row)
        fields = [[advanced(fields[m][k - 1], k, fields[1 - m][0]) for k in levels] for m in (0, 1)]
    return values.tobytes()


@pytest.mark.any_mpi
@pytest.mark.parametrize(
    ("routes", "ranks"),
    [
        ("default", {"atmosphere": 3, "ocean": 2, "server": 2}),
        ("mpi", {"server": 1, "ocean": 1, "atmosphere": 2}),
        ("scattered", {"ocean": 2, "server": 2, "atmosphere": 1}),
    ],
    ids=["default", "mpi", "scattered"],
)
def test_a_coupled_model_in_fortran_writes_the_right_history(mpi, routes, ranks):
    env = {"OMP_WAIT_POLICY": "passive", **ROUTES[routes]}
    built("fortran_server")
    job = mpi.launch(*(mpi.ranks(count, f"fortran_{name}", env=env) for name, count in ranks.items()))
    job.succeeded().took(routes)
    job.require((mpi.folder / "history.dat").read_bytes() == history(), "the fields of a serial run in history.dat")
    if not mpi.host_alone:
        surfaces = 2 * STEPS * NX * NY * 8
        job.require(job.bytes_over("shm") + job.bytes_over("mpi") > surfaces, "Fairlead to carry the coupling")
