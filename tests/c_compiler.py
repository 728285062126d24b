"""Compiles the few lines of C that a test needs, against Fairlead's public headers."""

import subprocess

from folders import ROOT


def compile_c(source, output, *options):
    subprocess.run(
        ["cc", "-xc", "-", "-I", ROOT / "include", "-o", output, *options], input=source.encode(), check=True
    )
    return output


def compile_library(source, output, *options):
    return compile_c(source, output, "-shared", "-fPIC", *options)
