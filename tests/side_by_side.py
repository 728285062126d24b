"""Arranges a run in which pytest-xdist's workers each take one file at a time."""

import fcntl
from pathlib import Path

import pytest


def is_alone(item):
    return item is not None and item.get_closest_marker("alone") is not None


class SideBySide:
    """A worker's plugin. Ordinary tests share the machine, and a row of those marked `alone` has it to itself."""

    def __init__(self, shared_folder: Path):
        self.machine = (shared_folder / "machine.lock").open("w")
        # Whoever waits for the machine holds this, so that later tests cannot keep it waiting for ever.
        self.queue = (shared_folder / "queue.lock").open("w")
        self.has_machine = False

    def pytest_collection_modifyitems(self, items):
        """Guests take longest, so they start first."""
        items.sort(key=lambda item: (is_alone(item), item.path.parent.name != "guests"))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item, nextitem):
        if not self.has_machine:
            fcntl.flock(self.queue, fcntl.LOCK_EX)
            fcntl.flock(self.machine, fcntl.LOCK_EX if is_alone(item) else fcntl.LOCK_SH)
            fcntl.flock(self.queue, fcntl.LOCK_UN)
        yield
        self.has_machine = is_alone(item) and is_alone(nextitem)
        if not self.has_machine:
            fcntl.flock(self.machine, fcntl.LOCK_UN)

    def pytest_unconfigure(self):
        self.machine.close()
        self.queue.close()
