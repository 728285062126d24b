#!/usr/bin/python3 -B
"""tidy.py BUILD FILE...: runs clang-tidy on the files, with the flags that they are built with.

Most of clang-tidy's time goes to the system's headers, so files with the same flags are checked in batches. A batch
can only clear its files. Whatever it finds is checked again in the file alone, and that gives the verdict.
"""

import bisect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from batches import UNQUALIFIED, batches, code_of, first_error, halves
from precompiled import precompiled_flags

# Older versions run every check on the system's headers too, which takes three times as long.
CLANG_TIDY = shutil.which("clang-tidy-22") or shutil.which("clang-tidy") or "clang-tidy"
ITS_COMPILER = Path(CLANG_TIDY).resolve().with_name("clang++")
# libstdc++ 12 uses what it has deprecated. The build warns of the project's own uses.
UNWARNED = ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-deprecated-declarations"]
# The examples are built outside the tree, against the installed copies of these.
PUBLIC_HEADERS = Path(__file__).resolve().parent.parent / "include"
DOES_NOT_COMPILE = "[clang-diagnostic-error]"
USING_DECLARATION = re.compile(r"^using [\w:]*::(\w+);", re.MULTILINE)


def say(text: str) -> None:
    sys.stdout.write(text + "\n")
    sys.stdout.flush()


def flags_of(entry: dict[str, str]) -> tuple[str, ...]:
    """The compiler and its flags, without those that only name this file or its target, or g++'s precompiled header."""
    words = iter(shlex.split(entry["command"]))
    flags = []
    for word in words:
        if word in ("-MQ", "-MF", "-o", "-c", "-include"):
            next(words)
        elif (
            word not in ("-MD", "-fpch-preprocess")
            and Path(word).name != "ccache"
            and not is_idle_private_folder(word, entry)
        ):
            flags.append(word)
    return tuple(flags)


def is_idle_private_folder(word: str, entry: dict[str, str]) -> bool:
    return bool(re.fullmatch(r"-I.*\.p", word)) and not any(Path(entry["directory"], word[2:]).glob("*.h"))


def settings_of(path: Path) -> Path:
    return next(folder / ".clang-tidy" for folder in path.parents if (folder / ".clang-tidy").exists())


def may_have_an_idle_using(path: Path) -> bool:
    code = code_of(path.read_text())
    return any(not re.search(rf"{UNQUALIFIED}{name}\b", code) for name in USING_DECLARATION.findall(code))


class Tidy:
    """Each check returns what is wrong, as clang-tidy's output."""

    def __init__(self, build: Path, scratch: Path) -> None:
        self.build = build
        self.scratch = scratch
        # A file that two targets build is checked once.
        entries = reversed(json.loads((build / "compile_commands.json").read_text()))
        self.entries = {(build / entry["file"]).resolve(): entry for entry in entries}
        commands = [
            {"directory": entry["directory"], "file": entry["file"], "arguments": [*flags_of(entry), entry["file"]]}
            for entry in self.entries.values()
            if not entry["file"].endswith(".h")
        ]
        (scratch / "compile_commands.json").write_text(json.dumps(commands))

    def run(self, *arguments: str | Path) -> str:
        command = [CLANG_TIDY, "--quiet", "--use-color=false", *UNWARNED, *arguments]
        result = subprocess.run(
            command, cwd=self.build, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
        if result.returncode == 0:
            return ""
        output = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", result.stdout)
        return output or f"clang-tidy ended with status {result.returncode}: {arguments}\n"

    def precompiled(self, path: Path) -> list[str]:
        if path.suffix != ".cpp" or path not in self.entries or not ITS_COMPILER.exists():
            return []
        return [
            f"--extra-arg={flag}"
            for flag in precompiled_flags(ITS_COMPILER, flags_of(self.entries[path]), self.scratch)
        ]

    def check_alone(self, path: Path, *options: str) -> str:
        return self.run("-p", self.scratch, *self.precompiled(path), *options, path)

    def check_usings(self, path: Path) -> str:
        """In a batch, another file's use of a name would excuse an idle `using`."""
        enabled = subprocess.check_output([CLANG_TIDY, "--list-checks", path, "--"], text=True)
        check = "misc-unused-using-decls"
        return self.check_alone(path, f"--checks=-*,{check}") if check in enabled else ""

    def check_unbuilt(self, path: Path) -> str:
        """clang-tidy borrows a neighbour's flags, which will not do if the file needs a library that is missing."""
        output = self.check_alone(path, f"--extra-arg=-I{PUBLIC_HEADERS}")
        if DOES_NOT_COMPILE not in output:
            return output
        error = next(line for line in output.splitlines() if DOES_NOT_COMPILE in line)
        say(f"skipped {os.path.relpath(path)}, which is not built here: {first_error(error)}")
        return ""

    def movable_text(self, path: Path) -> str:
        """The file's text, naming the headers beside it as the build folder sees them."""

        def from_build(include: re.Match[str]) -> str:
            header = path.parent / include[1]
            return f'#include "{os.path.relpath(header, self.build)}"' if header.exists() else include[0]

        return re.sub(r'(?m)^#include "(.*?)"', from_build, path.read_text()) + "\n"

    def check_batch(self, batch: list[Path]) -> str:
        if len(batch) == 1:
            return self.check_alone(batch[0])
        # The text is copied, not included, since some checks and warnings look only at the main file.
        texts = [self.movable_text(path) for path in batch]
        with tempfile.NamedTemporaryFile("w", suffix=".cpp", dir=self.scratch) as joined:
            joined.write("".join(texts))
            joined.flush()
            options = [f"--config-file={settings_of(batch[0])}", r"--header-filter=^(\./)?\.\./"]
            options += self.precompiled(batch[0])
            output = self.run(*options, joined.name, "--", "-iquote.", *flags_of(self.entries[batch[0]])[1:])
        if not output:
            return ""
        if DOES_NOT_COMPILE in output:
            say(f"halving the batch from {os.path.relpath(batch[0])} to {batch[-1].name}: {first_error(output)}")
            return "".join(map(self.check_batch, halves(batch)))
        places = re.findall(r"(?m)^(.*?):(\d+):\d+: (?:error|warning): ", output)
        # After an error of its own, the compiler holds back some warnings about the other files.
        if places and all(name == joined.name for name, _ in places) and "[clang-diagnostic-" not in output:
            last_lines = [sum(text.count("\n") for text in texts[: end + 1]) for end in range(len(texts))]
            batch = sorted({batch[bisect.bisect_left(last_lines, int(line))] for _, line in places})
        say(f"checking {len(batch)} of a batch alone, from {os.path.relpath(batch[0])}: {first_error(output)}")
        return "".join(map(self.check_alone, batch))

    def plan(self, paths: list[Path]) -> list[Callable[[], str]]:
        """The longest checks come first, so that the cores finish together."""
        alike = defaultdict(list)
        unbuilt = []
        for path in paths:
            if path.suffix == ".cu":
                say(f"skipped {os.path.relpath(path)}: clang-tidy cannot parse CUDA's headers")
            elif path in self.entries:
                alike[flags_of(self.entries[path]), settings_of(path)].append(path)
            else:
                unbuilt.append(path)
        planned = [batch for group in alike.values() for batch in batches(group)]
        planned.sort(key=lambda batch: (batch[0].suffix == ".c", -sum(path.stat().st_size for path in batch)))
        batched = [path for batch in planned if len(batch) > 1 for path in batch]
        with_usings = [path for path in batched if may_have_an_idle_using(path)]
        return [
            *(partial(self.check_batch, batch) for batch in planned),
            *(partial(self.check_unbuilt, path) for path in unbuilt),
            *(partial(self.check_usings, path) for path in with_usings),
        ]


def main(build: str, *files: str) -> int:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        checks = Tidy(Path(build).resolve(), Path(scratch)).plan([Path(file).resolve() for file in files])
        faults = "".join(pool.map(lambda check: check(), checks))
    print(faults, end="")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
