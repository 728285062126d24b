"""Runs each test that starts a job over every MPI that the build has found."""

import os

import pytest
from hosts import all_hosts
from launcher import Launcher


def pytest_configure(config):
    config.addinivalue_line("markers", "one_host: runs over the default MPI only, unless TEST_EVERY_HOST=1")
    config.addinivalue_line("markers", "every_host: runs over every MPI, although its file is marked one_host")
    config.addinivalue_line("markers", "default_host: runs over the default MPI only, as no other could tell more")


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if "host" not in metafunc.fixturenames:
        return
    wants_all = marked("every_host") or os.environ.get("TEST_EVERY_HOST") == "1"
    only_one = marked("default_host") or (marked("one_host") and not wants_all)
    hosts = all_hosts()[:1] if only_one else all_hosts()
    metafunc.parametrize("host", hosts, ids=[host.name for host in hosts], indirect=True)


@pytest.fixture
def host(request):
    return request.param


@pytest.fixture
def mpi(tmp_path, request, host):
    return Launcher(tmp_path, request.config.getoption("host_alone"), host)
