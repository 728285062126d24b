"""Runs each test that is registered with Meson, so that one command picks and counts them all."""

import json
import subprocess

import pytest
from folders import BUILD

REGISTERED = json.loads((BUILD / "meson-info" / "intro-tests.json").read_text())


@pytest.mark.parametrize("name", [test["name"] for test in REGISTERED])
def test_program(name):
    command = ["meson", "test", "-C", BUILD, "--no-rebuild", "--verbose", name]
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", check=False
    )
    if result.returncode != 0:
        pytest.fail(result.stdout, pytrace=False)
    logged = json.loads((BUILD / "meson-logs" / "testlog.json").read_text().splitlines()[0])
    if logged["result"] == "SKIP":
        pytest.skip(logged["stdout"].strip())
