import pytest
from launcher import Launcher


@pytest.fixture
def mpi(tmp_path, request):
    return Launcher(tmp_path, request.config.getoption("host_alone"))
