"""batch_compile.py COMPILER ARGUMENT...: stands for clang in a unity build of Meson's, where only its own speed counts.

A target's unity file is compiled in batches that suit each other, and their objects are joined. So files need not
avoid each other's private names. The usual headers are precompiled. Any other command goes to the compiler as it is.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from batches import batches, first_error, halves
from precompiled import precompiled_flags


def with_value(command: list[str], option: str, value: Path) -> list[str]:
    place = command.index(option) + 1
    return [*command[:place], str(value), *command[place + 1 :]]


def value_of(command: list[str], option: str) -> Path:
    return Path(command[command.index(option) + 1])


def compile_batch(command: list[str], batch: list[Path], stem: str) -> list[str]:
    """Returns the stems of the .o and .d files that it made."""
    source = Path(f"{stem}.cpp")
    source.write_text("".join(f'#include "{path}"\n' for path in batch))
    own = command
    for option, value in {"-c": source, "-o": Path(f"{stem}.o"), "-MF": Path(f"{stem}.d")}.items():
        own = with_value(own, option, value)
    result = subprocess.run(own, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode == 0:
        return [stem]
    if len(batch) == 1:
        sys.exit(result.stdout)
    print(f"halving the batch from {batch[0].name} to {batch[-1].name}: {first_error(result.stdout)}")
    return [
        made for half, end in zip(halves(batch), "ab", strict=True) for made in compile_batch(command, half, stem + end)
    ]


def compile_unity_file(command: list[str]) -> None:
    output = value_of(command, "-o")
    paths = [Path(name).absolute() for name in re.findall(r"#include<(.*)>", value_of(command, "-c").read_text())]
    command = command + precompiled_flags(command[0], command, Path())
    stems = []
    for number, batch in enumerate(batches(paths)):
        stems += compile_batch(command, batch, f"{output}.{number}")
    rules = "".join(Path(f"{stem}.d").read_text() for stem in stems)
    value_of(command, "-MF").write_text(rules + f"{output}: {value_of(command, '-c')}\n")
    sys.exit(subprocess.call(["ld", "-r", "-o", output, *(f"{stem}.o" for stem in stems)]))


if __name__ == "__main__":
    words = sys.argv[1:]
    if words[-2:-1] == ["-c"] and re.search(r"-unity\d+\.cpp$", words[-1]):
        compile_unity_file(words)
    os.execvp(words[0], words)
