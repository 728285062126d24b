"""fairlead explain, and through it paths, declarations and the pricing of collectives."""

import itertools
import json
import os
import subprocess
from xml.etree import ElementTree

import pytest
from folders import BUILD

COMMAND = BUILD / "apps" / "fairlead" / "fairlead"
MIB = 1 << 20
GIB = 1 << 30

# Microseconds from 256 MiB to 8 GiB, doubling, of nccl-tests on 8 A100-SXM4-40GB (out of place). From Microsoft's
# SuperBench (MIT licence): github.com/microsoft/superbenchmark at 700d6501f110, tests/data/nccl_*.log.
SUPERBENCH_A100 = {
    "allreduce": [2112.2, 4200.3, 8159.5, 16215, 32070, 63896],
    "allgather": [1192.2, 2304.1, 4413.4, 8658.8, 17016, 33646],
    "alltoall": [1189.1, 2236.6, 4335.5, 8510.4, 16860, 33508],
}
# Allreduce's bus bandwidth in GB/s at those sizes, on ND A100 v4. From Azure's AI benchmarking guide (MIT licence):
# github.com/Azure/AI-benchmarking-guide at 8fd0c6e1bd0f, Azure_Results/ND_A100_v4_results.md.
AZURE_A100 = [213.87, 221.58, 228.10, 230.22, 230.48, 231.58]


class Explain:
    def __init__(self, folder):
        self.folder = folder

    def run(self, arguments, **settings):
        env = {"PATH": os.environ["PATH"], "XDG_CONFIG_HOME": self.folder, "XDG_CACHE_HOME": self.folder}
        env |= {f"FAIRLEAD_{name.upper()}": value for name, value in settings.items()}
        command = [COMMAND, "explain", *arguments.split()]
        return subprocess.run(
            command, env=env, cwd=self.folder, capture_output=True, text=True, timeout=120, check=False
        )

    def json(self, arguments, **settings):
        result = self.run(arguments + " --json", **settings)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout)

    def route(self, machine, start, end, size="64MiB", **settings):
        return self.json(f"--topology {machine} --from {start} --to {end} --bytes {size}", **settings)

    def collective(self, machine, name, ranks, size=GIB, memory="gpu", **settings):
        question = f"--collective {name} --memory {memory} --ranks {ranks} --bytes {size}"
        return self.json(f"--topology {machine} {question}", **settings)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name


@pytest.fixture
def explain(tmp_path):
    return Explain(tmp_path)


def rival(answer, name):
    return next(one for one in answer["candidates"] if name == one.get("transport", one.get("algorithm")))


def links(answer):
    return [hop["link"] for hop in answer["chosen"]["hops"]]


def visited(answer):
    return [hop["to"] for hop in answer["chosen"]["hops"]]


def speed(option, size=64 * MIB):
    return size / option["seconds"] / 1e9


def about(value):
    return pytest.approx(value, rel=0.05)


@pytest.mark.parametrize("size", ["16KiB", "64MiB"])
def test_any_two_gpus_of_a_dgx_2_use_nvlink_through_the_switches(explain, size):
    for first, second in [(0, other) for other in range(1, 16)] + [(15, 8), (9, 2)]:
        answer = explain.route("dgx-2", f"gpu{first}", f"gpu{second}", size)
        assert answer["chosen"]["transport"] == "nvlink"
        assert {name[:-1] for name in visited(answer)[:-1]} == {"nvswitch"}


def test_helios_uses_nvlink_in_a_pod_and_infiniband_between_pods(explain):
    near = explain.route("helios", "0:gpu0", "255:gpu0")
    assert near["chosen"]["transport"] == "nvlink"
    assert speed(near["chosen"]) == about(370)
    # A send that must not wait for its receive is staged.
    ranges = explain.json("--topology helios")["ranges"]
    assert ranges[-1]["transport"] == "nvlink"
    assert explain.route("helios", "0:gpu0", "255:gpu0", "8")["chosen"]["transport"].startswith("pcie+")
    far = explain.route("helios", "255:gpu0", "256:gpu0")
    assert far["chosen"]["transport"] == "ucx"
    assert speed(far["chosen"]) == about(48)
    assert any("InfiniBand" in link for link in links(far))
    assert not any("NVLink 4" in link for link in links(far))
    assert "domain" in rival(far, "nvlink")["rejected"]


def test_pcie_box_has_three_routes(explain):
    answers = [explain.route("pcie-box", "gpu0", other) for other in ("gpu1", "gpu2", "gpu4")]
    assert [answer["chosen"]["transport"] for answer in answers] == ["nvlink", "pcie", "pcie+shm"]
    assert visited(answers[1]) == ["pcie_switch0", "gpu2"]
    assert "one PCIe switch" in rival(answers[2], "pcie")["rejected"]


def test_each_gpu_has_its_own_adapter(explain):
    for gpu in range(8):
        answer = explain.route("dgx-a100", f"0:gpu{gpu}", f"1:gpu{7 - gpu}")
        assert [name for name in visited(answer) if "adapter" in name] == [f"0:adapter{gpu}", f"1:adapter{7 - gpu}"]


def test_rails_add_up_only_where_they_share_no_link(explain):
    # Eight adapters hang in pairs on four links of 24 GB/s, and half of them lie beyond a socket link of 40.
    chosen = explain.route("dgx-a100", "0:cpu0", "1:cpu0")["chosen"]
    assert len(chosen["rails"]) == 8
    assert chosen["rails_bytes_per_second"] == pytest.approx((2 * 24 + 40) * 1e9)
    assert speed(chosen) == about(2 * 24 + 40)


def striped_over(answer):
    return [(rail["transport"], rail["device"]) for rail in answer["chosen"].get("rails", [])]


def test_nvlink_and_pcie_are_striped_only_under_one_switch_and_where_it_pays(explain):
    huge = explain.route("dgx-a100", "gpu0", "gpu1", "1GiB")
    assert (huge["chosen"]["transport"], huge["chosen"]["protocol"]) == ("nvlink", "stripe")
    assert striped_over(huge) == [("nvlink", "gpu0"), ("pcie", "gpu0")]
    assert speed(huge["chosen"], GIB) == about(240 + 24)
    assert striped_over(explain.route("dgx-a100", "gpu0", "gpu1", "64MiB")) == []
    assert striped_over(explain.route("dgx-a100", "gpu0", "gpu2", "1GiB")) == []
    assert "nvlink (stripe, with pcie)" in explain.run("--topology dgx-a100 --from gpu0 --to gpu1").stdout


@pytest.mark.parametrize(("rate", "adapters"), [("HDR", 0), ("EDR", 2), ("FDR", 4)])
def test_a_gpu_stripes_over_the_adapters_that_its_own_link_has_room_for(explain, rate, adapters):
    text = pods(1, trunk=1).replace("adapter = 1", "adapter = 6").replace("PCIe 5", "PCIe 4").replace("HDR", rate)
    answer = explain.route(explain.write("rails.toml", text), "0:gpu0", "1:gpu0")
    assert striped_over(answer) == [("ucx", f"adapter{index}") for index in range(adapters)]
    assert speed(answer["chosen"]) == about(24)


def test_a_pool_and_iwarp_have_their_own_transports(explain):
    answer = explain.route("cxl-pod", "0:cpu0", "7:cpu0", 8)
    assert answer["chosen"]["transport"] == "cxl"
    assert "seconds" in rival(answer, "verbs")
    assert "rejected" in rival(answer, "ucx")
    assert explain.route("cxl-pod", "0:cpu0", "0:cpu0")["chosen"]["transport"] == "shm"


def test_grace_reaches_its_gpu_by_c2c(explain):
    assert links(explain.route("dgx-gh200", "0:cpu0", "0:gpu0")) == ["NVLink-C2C"]


def box(*more_links, extra=""):
    wires = ['{ from = "cpu", to = "gpu", type = "PCIe 4 x16" }', *more_links]
    return f"[node.box]\ncpu = 1\ngpu = 3\n{extra}\nlinks = [{', '.join(wires)}]\n"


def nvlink(start, end):
    return f'{{ from = "{start}", to = "{end}", type = "NVLink 3 x2" }}'


def test_nothing_passes_through_a_gpu(explain):
    chain = explain.write("chain.toml", box(nvlink("gpu0", "gpu1"), nvlink("gpu1", "gpu2")))
    assert explain.route(chain, "gpu0", "gpu1")["chosen"]["transport"] == "nvlink"
    assert explain.route(chain, "gpu0", "gpu2")["chosen"]["transport"] == "pcie+shm"


def test_parallel_switches_add_up(explain):
    wires = [nvlink("gpu", f"nvswitch{index}") for index in range(3)]
    machine = explain.write("wide.toml", box(*wires, extra="nvswitch = 3"))
    assert speed(explain.route(machine, "gpu0", "gpu2")["chosen"]) == about(3 * 40)


def test_the_slowest_leg_sets_the_pace_of_a_large_staged_message(explain):
    def seconds(start, end):
        return explain.route("pcie-box", start, end)["chosen"]["seconds"]

    legs = [seconds("gpu0", "cpu0"), seconds("cpu0", "cpu1"), seconds("cpu1", "gpu4")]
    assert max(legs) < seconds("gpu0", "gpu4") < max(legs) + sum(legs) / 10


def test_grace_hopper_stages_over_its_own_link_to_the_cpu(explain):
    answer = explain.route("helios", "0:gpu0", "256:gpu0", "64MiB --strided")
    assert answer["chosen"]["transport"] == "pcie+ucx"
    assert links(answer)[0] == links(answer)[-1] == "NVLink-C2C"


def test_a_gpu_with_no_adapter_near_it_is_staged(explain):
    node = box('{ from = "cpu", to = "adapter", type = "PCIe 4 x16" }', extra="adapter = 1")
    cable = '{ from = "box.adapter", to = "network_switch", type = "InfiniBand HDR" }'
    machine = explain.write("far.toml", f"{node}[cluster]\nbox = 2\nnetwork_switch = 1\nlinks = [{cable}]\n")
    answer = explain.route(machine, "0:gpu0", "1:gpu0")
    assert answer["chosen"]["transport"] == "pcie+ucx"
    assert "CPU lies between" in rival(answer, "ucx")["rejected"]


def test_a_declaration_brings_a_new_kind_of_link_into_use(explain):
    kind = '[link_kind.Light-Pipe]\nbandwidth = "500 GB/s"\nlatency = "1 us"\n'
    machine = explain.write("own.toml", kind + box('{ from = "gpu0", to = "gpu2", type = "light-pipe" }'))
    unserved = explain.route(machine, "gpu0", "gpu2")
    assert unserved["chosen"]["transport"] == "pcie+shm"
    assert "light_pipe" in unserved["notes"][0]
    explain.write("transport-prism.conf", "format = 1\r\nLinks = Light-Pipe\r\ncarries = GPU\r\nreads = gpu\r\n")
    chosen = explain.route(machine, "gpu0", "gpu2", plugin_path=explain.folder, transports="prism")["chosen"]
    assert chosen["transport"] == "prism"
    assert speed(chosen) == about(500)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("format = 1\nlinkz = pcie", ":2: there is no key"),
        ("format = 2", ":1:"),
        ("format = 1\nlinks = pcie\ncarries = tape", "not one of host, gpu, cxl"),
        ("format = 1\nlatency_us = nan", "not a number"),
        ("format = 1\nmax_fragment = 8", "at least 1024"),
        ("format = 1\ncarries = host", "no `links`"),
    ],
)
def test_a_bad_declaration_is_passed_over_with_a_warning(explain, text, complaint):
    explain.write("transport-nvlink.conf", text)
    result = explain.run("--topology dgx-2 --bytes 1MiB", plugin_path=explain.folder)
    assert "Chosen: nvlink" in result.stdout
    assert result.stderr.startswith("fairlead: ")
    assert "transport-nvlink.conf" in result.stderr
    assert complaint in result.stderr


def test_settings_decide_as_in_a_job(explain):
    barred = explain.route("pcie-box", "gpu0", "gpu1", transports="^nvlink")
    assert barred["chosen"]["transport"] == "pcie"
    assert "FAIRLEAD_TRANSPORTS" in rival(barred, "nvlink")["rejected"]
    ruled = explain.route("dgx-a100", "0:cpu0", "1:cpu0", rules="off-node -> mpi")
    assert ruled["chosen"]["transport"] == "mpi"
    assert "passed it over" in rival(ruled, "ucx")["note"]
    cut_off = explain.run("--topology dgx-a100 --from 0:cpu0 --to 1:cpu0", transports="shm")
    assert cut_off.returncode == 1
    assert cut_off.stderr.startswith("fairlead: no transport reaches 1:cpu0 from 0:cpu0")


def test_the_table_covers_every_size_and_agrees_with_single_answers(explain):
    ranges = explain.json("--topology dgx-h100 --from 0:gpu0 --to 1:gpu0")["ranges"]
    assert (ranges[0]["from_bytes"], ranges[-1]["to_bytes"]) == (0, None)
    assert all(a["to_bytes"] + 1 == b["from_bytes"] for a, b in itertools.pairwise(ranges))
    assert {row["transport"] for row in ranges} == {"pcie+ucx", "ucx"}
    for row in ranges:
        chosen = explain.route("dgx-h100", "0:gpu0", "1:gpu0", row["from_bytes"])["chosen"]
        assert [chosen[key] for key in ("protocol", "seconds")] == [row[key] for key in ("protocol", "seconds")]


def test_a_strided_message_is_not_read_in_place(explain):
    assert explain.route("dgx-h100", "0:gpu0", "1:gpu0", "64MiB --strided")["chosen"]["transport"] == "pcie+ucx"


def test_this_machine_offers_only_what_is_installed(explain):
    if not (BUILD / "plugins" / "hwloc" / "discovery-hwloc.so").exists():
        pytest.skip("the hwloc plugin is not built")
    answer = explain.json("--from cpu0 --to cpu0 --bytes 8")
    assert answer["chosen"]["transport"] == "shm"
    explain.write("transport-ghost.conf", "format = 1\nlinks = memory\ncarries = host")
    haunted = explain.json("--from cpu0 --to cpu0 --bytes 1GiB", plugin_path=explain.folder)
    assert "not installed" in rival(haunted, "ghost")["rejected"]


@pytest.mark.parametrize("name", SUPERBENCH_A100)
def test_predictions_are_within_a_quarter_of_published_a100_runs(explain, name):
    for step, microseconds in enumerate(SUPERBENCH_A100[name]):
        chosen = explain.collective("dgx-a100", name, 8, 256 * MIB << step)["chosen"]
        assert chosen["seconds"] == pytest.approx(microseconds * 1e-6, rel=0.25)
        if name == "allreduce":
            assert chosen["bus_bytes_per_second"] == pytest.approx(AZURE_A100[step] * 1e9, rel=0.25)


def test_a_ring_gets_a_third_of_a_mesh(explain):
    answer = explain.collective("nvlink-mesh", "allgather", 4)
    assert answer["chosen"]["algorithm"] == "direct"
    assert speed(answer["chosen"], GIB * 3 / 4) == about(240)
    assert speed(rival(answer, "ring"), GIB * 3 / 4) == about(80)


def pods(count, trunk):
    """Pods of 64 GPUs, each with 25 GB/s to its pod's switch, which has `trunk` times that to the spine."""
    return f"""
[node.host]
cpu = 1
gpu = 1
adapter = 1
pcie_switch = 1
links = [{{ from = "cpu", to = "pcie_switch", type = "PCIe 5" }},
         {{ from = "pcie_switch", to = "gpu", type = "PCIe 5" }},
         {{ from = "pcie_switch", to = "adapter", type = "PCIe 5" }}]
[group.pod]
host = 64
leaf = {{ kind = "network_switch" }}
links = [{{ from = "host.adapter", to = "leaf", type = "InfiniBand HDR" }}]
[cluster]
pod = {count}
spine = {{ kind = "network_switch" }}
links = [{{ from = "pod.leaf", to = "spine", type = "InfiniBand HDR", count = {trunk} }}]
"""


@pytest.mark.parametrize("count", [2, 4])  # All ranks are followed in the first, and a sample in the second.
def test_ranks_contend_for_a_thin_trunk(explain, count):
    machine = explain.write("pods.toml", pods(count, trunk=4))
    ranks = 64 * count
    size = 16 * GIB
    leaving_a_pod = 64 * size * (count - 1) / count
    direct = rival(explain.collective(machine, "alltoall", ranks, size), "direct")
    assert speed(direct, leaving_a_pod) == about(4 * 25)
    assert "spine" in direct["busiest_link"]
    # A ring crosses the trunk once each way.
    assert speed(rival(explain.collective(machine, "allgather", ranks, size), "ring"), size) == about(25)


def test_helios_reduces_inside_pods_first(explain):
    answer = explain.collective("helios", "allreduce", 1024)
    assert answer["chosen"]["algorithm"] == "halving"
    assert answer["chosen"]["transports"] == ["nvlink", "ucx"]
    assert 48e9 < answer["chosen"]["bus_bytes_per_second"] < 370e9


@pytest.mark.parametrize("nodes", [2, 8])
def test_between_nodes_each_gpu_sends_only_its_share_of_an_allreduce(explain, nodes):
    answer = explain.collective("dgx-a100", "allreduce", 8 * nodes)
    assert answer["chosen"]["algorithm"] == "halving"
    inside, between = 2 * GIB * 7 / 8 / 240e9, 2 * GIB / 8 * (nodes - 1) / nodes / 24e9
    assert answer["chosen"]["seconds"] == about(inside + between)
    assert rival(answer, "hierarchical")["seconds"] > 5 * answer["chosen"]["seconds"]
    assert explain.collective("dgx-a100", "allreduce", 8 * nodes, 1024)["chosen"]["algorithm"] == "hierarchical"


def test_sums_and_forced_algorithms_are_respected(explain):
    exact = explain.collective("dgx-a100", "allreduce", 16, sums="exact")
    assert "partial sums" in rival(exact, "halving")["rejected"]
    assert explain.collective("dgx-a100", "allreduce", 16, sums="host")["chosen"]["algorithm"] == "host"
    assert explain.collective("dgx-a100", "allgather", 16, sums="host")["chosen"]["algorithm"] != "host"
    assert explain.collective("dgx-a100", "allreduce", 16, algorithms="allreduce=ring")["chosen"]["algorithm"] == "ring"


@pytest.mark.parametrize(
    "name", ["barrier", "Bcast", "reduce", "reduce-scatter", "scan", "exscan", "gather", "scatter", "MPI_Alltoall"]
)
def test_ragged_teams_get_the_cheapest_algorithm_or_a_word_on_why_not(explain, name):
    for ranks, memory in [(1, "gpu"), (11, "gpu"), (131, "gpu")]:
        answer = explain.collective("dgx-h100", name, ranks, MIB, memory)
        times = [one["seconds"] for one in answer["candidates"] if "seconds" in one]
        assert (answer["chosen"]["seconds"] > min(times)) == ("a job chooses" in answer["chosen"].get("note", ""))
        assert (min(times) > 0) == (ranks > 1)


def test_host_memory_gets_the_algorithm_of_a_job_even_if_another_looks_quicker(explain):
    answer = explain.json("--topology cxl-pod --collective allreduce --ranks 4 --ranks-per-node 2 --bytes 16MiB")
    assert answer["chosen"]["algorithm"] == "halving"
    assert rival(answer, "sliced")["seconds"] < answer["chosen"]["seconds"]
    assert "a job chooses" in answer["chosen"]["note"]


def test_a_collective_without_a_size_gets_a_table(explain):
    ranges = explain.json("--topology dgx-a100 --collective allreduce --memory gpu --ranks 16")["ranges"]
    assert ranges[0]["algorithm"] != ranges[-1]["algorithm"] == "halving"
    assert ranges[-1]["transports"] == ["nvlink", "ucx"]  # Smaller sizes of the same algorithm are staged.


def test_the_picture_marks_the_route_and_escapes_names(explain):
    machine = explain.write("odd.toml", "name = \"<a> & 'b' \\uffff\"\n" + box(nvlink("gpu0", "gpu1")))
    explain.route(machine, "gpu0", "gpu1", "1MiB --svg odd.svg")
    picture = ElementTree.parse(explain.folder / "odd.svg").getroot()
    assert "<a> & 'b'" in "".join(picture.itertext())
    marked = [part[0].text or "" for part in picture.iter() if part.get("class") == "route"]
    assert [title.split(",")[0] for title in marked] == ["NVLink 3 x2"]


def test_the_picture_of_a_cluster_is_a_summary(explain):
    explain.route("helios", "0:gpu0", "1023:gpu0", "1MiB --svg helios.svg")
    picture = ElementTree.parse(explain.folder / "helios.svg").getroot()
    assert "1022 more nodes" in "".join(picture.itertext())
    assert len([part for part in picture.iter() if part.get("class") == "route"]) == 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--from gpu0", "--from needs --to"),
        ("--from gpu0 --to gpu99", "--to: "),
        ("--from tpu0 --to gpu1", "--from: "),
        ("--from gpu1 --to gpu1", "both gpu1"),
        ("--bytes lots", "--bytes: "),
        ("--bytes=-1", "--bytes: "),
        ("--ranks 4", "--ranks goes with --collective"),
        ("--memory gpu", "--memory goes with --collective"),
        ("--collective allreduce --to gpu1", "--to is for a message"),
        ("--collective alltoallv", "choose from"),
        ("--collective bcast --memory disk", "neither host nor gpu"),
        ("--collective bcast --ranks 0", "from 1 to"),
        ("--collective bcast --ranks 99999999999999999999", "from 1 to"),
        ("--collective bcast --memory gpu --ranks 17", "room for 16"),
        ("--collective alltoall --ranks 16 --bytes 8", "at least 16 bytes"),
        ("--svg nowhere/out.svg", "cannot write"),
        ("--colour", "--colour"),
    ],
)
def test_a_bad_argument_is_named(explain, arguments, cause):
    result = explain.run("--topology dgx-2 " + arguments)
    assert result.returncode in (1, 2)
    assert result.stdout == ""
    assert result.stderr.startswith("fairlead: ")
    assert cause in result.stderr
