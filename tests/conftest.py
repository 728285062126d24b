"""The options of tests/run, and its closing line."""

from pathlib import Path

import pytest
from side_by_side import SideBySide


def pytest_addoption(parser):
    parser.addoption("--name", action="append", default=[], help="run the tests with this in their names")
    parser.addoption("--host-alone", action="store_true", help="run the MPI programs without Fairlead")


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(SideBySide(Path(config.option.basetemp).parent))


def pytest_collection_modifyitems(config, items):
    names = config.getoption("name")
    for name in names:
        if not any(name in item.nodeid for item in items):
            raise pytest.UsageError(f"no test has '{name}' in its name; tests/run --list shows them")
    if names:
        items[:] = [item for item in items if any(name in item.nodeid for name in names)]
    if config.getoption("host_alone"):
        items[:] = [item for item in items if item.get_closest_marker("any_mpi")]


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or config.getoption("collectonly"):
        return
    passed, failed, errors, skipped = (len(reporter.stats.get(k, [])) for k in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
