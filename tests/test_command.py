"""The fairlead command, and through it the files of settings, the loader and the installation's layout."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from c_compiler import compile_c, compile_library
from folders import BUILD, ROOT

COMMAND = BUILD / "apps" / "fairlead" / "fairlead"
LIBRARY = BUILD / "lib" / "interpose" / "libfairlead.so"

PLUGIN = """
#include <fairlead/transport.h>
#include <stdio.h>
static uint32_t devices(fairlead_reason* why) { sprintf(why->text, "no loft here"); return DEVICES; }
static void unused(void) {}
static fairlead_transport table = {sizeof table, 0, devices, (void*)unused, (void*)unused, (void*)unused,
                                   (void*)unused, (void*)unused, (void*)unused};
static fairlead_plugin plugin = {sizeof plugin, FAIRLEAD_PLUGIN_TRANSPORT, "pigeon", "flies", &table};
const fairlead_plugin* fairlead_plugin_entry(void) { CHANGE; return &plugin; }
"""


@pytest.fixture
def fairlead(tmp_path):
    def run(*arguments, command=COMMAND, **variables):
        env = {"PATH": os.environ["PATH"], "XDG_CONFIG_HOME": tmp_path, **variables}
        return subprocess.run(
            [command, *arguments],
            env=env,
            cwd=tmp_path,
            input="",
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    return run


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path


def make_plugin(path, change="", devices=1):
    return compile_library(PLUGIN, path, f"-DCHANGE={change}", f"-DDEVICES={devices}")


def plugin_in(result, name):
    assert result.returncode == 0, result.stderr
    return next(plugin for plugin in json.loads(result.stdout)["plugins"] if plugin["name"] == name)


def install(prefix):
    """Lays out the files as `meson install` would, under another prefix."""
    options = {o["name"]: o["value"] for o in json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())}
    libraries = prefix / options["libdir"]
    write(libraries / "fairlead/selector-cost.so", (BUILD / "plugins/cost/selector-cost.so").read_bytes())
    shutil.copy(LIBRARY, libraries)
    (prefix / options["bindir"]).mkdir()
    return Path(shutil.copy(COMMAND, prefix / options["bindir"])), libraries


def test_version_and_help(fairlead):
    assert fairlead("--version").stdout.split()[0] == "fairlead"
    assert "info" in fairlead("--help").stdout
    assert "mpirun" in fairlead("run", "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a command"),
        (["inof"], "did you mean info"),
        (["--fast"], "--fast"),
        (["info", "--jsno"], "--jsno"),
        (["run"], "a program"),
        (["run", "--"], "a program"),
        (["run", "-np", "4"], "-np"),
    ],
)
def test_misuse_names_the_cause(fairlead, arguments, cause):
    result = fairlead(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("fairlead: ") and cause in result.stderr


def test_the_docs_list_the_settings_as_they_are_declared(fairlead):
    declared = {
        f"| `{name}` | {'`' + s['default'] + '`' if s['default'] else 'unset'} | {s['scope']} | {s['meaning']} |"
        for name, s in json.loads(fairlead("info", "--json").stdout)["settings"].items()
    }
    lines = (ROOT / "docs/settings.md").read_text().splitlines()
    assert {line for line in lines if line.startswith("| `FAIRLEAD_")} == declared


def test_info_accounts_for_every_standard_transport(fairlead):
    result = fairlead("info", FAIRLEAD_TRANSPORTS="^mpi,cxl")
    rows = {words[1]: words[2] for words in map(str.split, result.stdout.splitlines()) if words[:1] == ["transport"]}
    assert (result.returncode, result.stderr, rows["mpi"]) == (0, "", "excluded")
    assert set(rows) >= {"shm", "mpi", "ucx", "verbs", "cxl", "nvlink", "pcie"}


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("TRANSPORTS", "smh", "did you mean shm"),
        ("TRANSPORTS", "shm,^mpi", "both allows and excludes"),
        ("TRANSPORTS", "^", "no transport"),
        ("DEVICES", "eth0,^eth1", "both allows and excludes"),
        ("DEVICES", "^", "no device"),
        ("DEVICES", ",", "no device"),
        ("DEVICES", "10.0.0.0/8", "cannot name a device"),
        ("DEVICES", "mlx5_[0,1]", "cannot name a device"),
        ("DEVICES", "mlx5_0:1 mlx5_1:1", "cannot name a device"),
        ("GID_INDEX", "256", "0 to 255"),
        ("GID_INDEX", "-1", "0 to 255"),
        ("TRAFFIC_CLASS", "0x", "0 to 255"),
        ("TRAFFIC_CLASS", "4294967296", "0 to 255"),
        ("SERVICE_LEVEL", "16", "0 to 15"),
        ("PARTITION_KEY", "0x8000", "0x7fff"),
        ("PARTITION_KEY", "0x18001", "0x7fff"),
        ("PARTITION_KEY", "ffff", "after 0x"),
        ("SUMS", "roughly", "fixed, host or exact"),
        ("MEASURE", "perhaps", "true"),
        ("UNEXPECTED_BYTES", "-5", "64KiB"),
        ("START_SECONDS", "0", "above 0"),
        ("SELECTOR", "oracle", "found: cost, rules"),
        ("RULES", "any -> teleport", "teleport"),
        ("ALGORITHMS", "allreduce=magic", "magic"),
    ],
)
def test_a_bad_value_fails_and_names_the_cause(fairlead, name, value, cause):
    result = fairlead("info", **{f"FAIRLEAD_{name}": value})
    assert result.returncode == 1
    assert result.stderr.startswith(f"fairlead: FAIRLEAD_{name}") and cause in result.stderr


@pytest.mark.parametrize("name", ["FAIRLEAD_SUM", "FAIRLEAD_SMUS", "fairlead_sums"])
def test_an_unknown_name_is_a_warning(fairlead, name):
    result = fairlead("info", **{name: "host"})
    assert result.returncode == 0 and "did you mean FAIRLEAD_SUMS?" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_files_are_read_as_people_type_them(fairlead, tmp_path, encoding, end):
    lines = ["Sums\u00a0: HOST # for now", "", "# comment", "export FAIRLEAD_REPORT=“/É #1/𝛑.json” # why"]
    path = write(tmp_path / "fairlead/settings.conf", end.join(lines).encode(encoding))
    result = fairlead("info", "--json")
    settings = json.loads(result.stdout)["settings"]
    assert (result.stderr, settings["FAIRLEAD_SUMS"]["value"]) == ("", "host")
    assert settings["FAIRLEAD_REPORT"].items() >= {"value": "/É #1/𝛑.json", "origin": f"{path}:4"}.items()


@pytest.mark.parametrize(
    ("name", "contents", "status", "cause"),
    [
        ("settings.conf", "\nsums = roughly", 1, ":2): it must be"),
        ("settings.conf", "sums", 0, ":1): it is not of the form"),
        ("settings.conf", "sums = 'host", 0, ":1): the value does not end"),
        ("settings.conf", "\0", 0, ": it is not text"),
        pytest.param("settings.conf", "#" * 300_000, 0, ": it is larger than", id="huge"),
        ("rules.conf", "# ours\n\nany -> copy\r\nsmall -> mpi\n", 1, ":4): there is no condition"),
    ],
)
def test_a_mistake_in_a_file_is_located(fairlead, tmp_path, name, contents, status, cause):
    path = write(tmp_path / "fairlead" / name, contents)
    result = fairlead("info")
    assert result.returncode == status and f"{path}{cause}" in result.stderr


def test_a_moved_prefix_is_found_through_a_link_and_later_sources_win(fairlead, tmp_path):
    command, libraries = install(tmp_path / "moved")
    (tmp_path / "link").symlink_to(command)
    site = write(tmp_path / "moved/etc/fairlead/settings.conf", "sums=host\nmeasure=off\ndisable=1")
    user = write(tmp_path / "fairlead/settings.conf", "measure=on\ndisable=1")
    result = fairlead("info", "--json", command=tmp_path / "link", FAIRLEAD_DISABLE="")
    assert plugin_in(result, "cost")["path"] == str(libraries / "fairlead/selector-cost.so")
    settings = json.loads(result.stdout)["settings"]
    found = [settings[f"FAIRLEAD_{name}"] for name in ("SUMS", "MEASURE", "DISABLE")]
    assert [(s["value"], s["origin"]) for s in found] == [
        ("host", f"{site}:1"),
        ("on", f"{user}:1"),
        ("0", "environment"),
    ]


@pytest.mark.parametrize(
    "change", ["", "table.size = offsetof(fairlead_transport, expose); table.read = (void*)unused", "table.size += 64"]
)
def test_a_transport_from_elsewhere_works_and_may_be_named(fairlead, tmp_path, change):
    make_plugin(tmp_path / "transport-pigeon.so", change)
    result = fairlead("info", "--json", FAIRLEAD_PLUGIN_PATH=f"/nowhere:{tmp_path}", FAIRLEAD_TRANSPORTS="pigeon")
    assert plugin_in(result, "pigeon")["works"] and "/nowhere" in result.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("", "no loft here"),
        ("return 0", "returned NULL"),
        ("plugin.size = 8", "only 8 bytes"),
        ("plugin.kind = 99", "kind"),
        ("plugin.name = 0", "calls itself"),
        ("plugin.table = 0", "no table"),
        ("table.size = 16", "16 bytes"),
        ("table.poll = 0", "`poll`"),
        ("table.read = (void*)unused", "`expose`"),
        ("void absent(void); absent()", "absent"),
    ],
)
def test_an_unusable_plugin_gives_its_reason(fairlead, tmp_path, change, cause):
    make_plugin(tmp_path / "transport-pigeon.so", change, devices=0)
    plugin = plugin_in(fairlead("info", "--json", FAIRLEAD_PLUGIN_PATH=tmp_path), "pigeon")
    assert not plugin["works"] and cause in plugin["problem"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda code: code[:5000], "cut short"),
        (lambda code: b"", "too short"),
        (lambda code: code.replace(b"fairlead_plugin_entry", b"fairlead_plugin_other"), "does not export"),
        (lambda code: re.sub(rb"(?<![\w.])\d(\.\d+\.\d+\0)", rb"X\1", code), 'built for version "X.'),
    ],
)
def test_a_damaged_plugin_is_passed_over_for_the_installed_one(fairlead, tmp_path, damage, cause):
    built = BUILD / "plugins/cost/selector-cost.so"
    write(tmp_path / built.name, damage(built.read_bytes()))
    result = fairlead("info", "--json", FAIRLEAD_PLUGIN_PATH=tmp_path)
    assert plugin_in(result, "cost")["path"] == str(built.resolve()) and cause in result.stderr


def test_info_lists_devices_and_which_are_excluded(fairlead, tmp_path):
    names = 'const char* name(uint32_t n) { return n ? "Loft1:2" : "loft0:1"; }'
    change = "-DCHANGE=table.device_name = name"
    source = PLUGIN.replace("static void unused", names + "static void unused")
    compile_library(source, tmp_path / "transport-pigeon.so", change, "-DDEVICES=2")
    settings = {"FAIRLEAD_PLUGIN_PATH": tmp_path, "FAIRLEAD_DEVICES": "loft1"}
    result = fairlead("info", "--json", **settings)
    assert result.stderr == ""
    assert plugin_in(result, "pigeon")["devices"] == [
        {"name": "loft0:1", "allowed": False},
        {"name": "Loft1:2", "allowed": True},
    ]
    assert re.search(r"pigeon +loft0:1 +excluded by FAIRLEAD_DEVICES", fairlead("info", **settings).stdout)
    result = fairlead("info", FAIRLEAD_PLUGIN_PATH=tmp_path, FAIRLEAD_DEVICES="loft2")
    assert result.returncode == 0 and "allows no device" in result.stderr and "loft0:1" in result.stderr


def test_a_name_past_the_limit_is_refused(fairlead, tmp_path):
    write(tmp_path / f"transport-{'x' * 32}.so", "")
    assert "1 to 31" in fairlead("info", FAIRLEAD_PLUGIN_PATH=tmp_path).stderr


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_run_passes_arguments_and_status_untouched(fairlead, separator):
    arguments = ["--help", "", "a b", "--", "info", "[x,y]", "--version"]
    result = fairlead("run", *separator, "sh", "-c", 'printf "%s\n" "$@"; exit 7', "sh", *arguments)
    assert (result.returncode, result.stdout.splitlines(), result.stderr) == (7, arguments, "")


def test_run_preloads_once_and_behind_a_profiler(fairlead):
    result = fairlead("run", COMMAND, "run", "printenv", "LD_PRELOAD", LD_PRELOAD="libm.so.6")
    profiler, *libraries = result.stdout.strip().split(":")
    assert (profiler, libraries[0]) == ("libm.so.6", str(LIBRARY.resolve()))
    assert sorted(libraries) == sorted(json.loads(fairlead("info", "--json").stdout)["libraries"].values())


@pytest.mark.parametrize(
    ("program", "status", "cause"),
    [
        ("no-such-program", 127, "not in PATH"),
        ("my-model", 127, "did you mean ./my-model"),
        ("./missing", 127, "No such file"),
        ("./my-model", 127, "interpreter"),
        ("./data", 126, "Permission denied"),
        ("/", 126, "folder"),
    ],
)
def test_run_fails_as_the_shell_does(fairlead, tmp_path, program, status, cause):
    write(tmp_path / "my-model", "#!/no/such/shell\n").chmod(0o755)
    write(tmp_path / "data", "")
    result = fairlead("run", program)
    assert result.returncode == status and result.stderr.startswith("fairlead: ") and cause in result.stderr


def test_run_says_that_a_static_program_goes_without(fairlead, tmp_path):
    result = fairlead("run", compile_c("int main(void) { return 3; }", tmp_path / "static", "-static"))
    assert result.returncode == 3 and "statically linked" in result.stderr


def test_run_copes_with_a_space_in_the_prefix(fairlead, tmp_path):
    command, libraries = install(tmp_path / "my tools")
    result = fairlead("run", "cat", "/proc/self/maps", command=command)
    assert result.stderr == "" and str(libraries / "libfairlead.so") in result.stdout


def test_run_refuses_a_colon_in_the_prefix(fairlead, tmp_path):
    result = fairlead("run", "true", command=install(tmp_path / "a:b")[0])
    assert result.returncode == 1 and "colon" in result.stderr
