#include "topology/description.h"

#include "base/settings_file.h"
#include "base/units.h"
#include "inspect.h"
#include "topology/catalogue.h"
#include "topology/load.h"

namespace fairlead::topology {
namespace {

using enum DeviceKind;

Graph parse(const std::string& text) { return parse_description(text, "a.toml"); }

std::string shipped_text(const std::string& name) {
  return read_text_file(concat(build_tree().data_folder, "/machines/", name, ".toml")).value_or("");
}

/// The link of a cluster's one adapter, whose other keys are `keys`.
LinkType network_link(const std::string& keys) {
  return parse(R"(
      [node.host]
      cpu = 1
      adapter = 1
      links = [{ from = "cpu", to = "adapter", type = "PCIe 5" }]
      [cluster]
      host = 1
      network_switch = 1
      links = [{ from = "host.adapter", to = "network_switch", )" +
               keys + " }]")
      .links()
      .back()
      .type;
}

TEST(Rates, ReadAsPeopleTypeThem) {
  for (const char* text : {"400G", "400g", "400 Gb/s", "50 GB/s", "400Gbps", "400 GBPS", "50 GBps", "400 Gbit/s",
                           "400GbE", "0.4 Tb/s", "50000 MB/s", "50 gbytes/sec", " 400 Gb / s "}) {
    const Rate rate = parse_rate(text).value_or(Rate{});
    EXPECT_DOUBLE_EQ(rate.bytes_per_second, 50e9) << text;
    EXPECT_FALSE(rate.doubtful) << text;
  }
  EXPECT_EQ(parse_rate("1 GiB/s").value_or(Rate{}).bytes_per_second, 1 << 30);
  for (const char* text : {"", "400", "G", "-1G", "0G", "1e400G", "2 PB/s", "fast", "12,5 GB/s", "16 GT/s", "nan G"}) {
    EXPECT_FALSE(parse_rate(text)) << text;
  }
}

TEST(Catalogue, ScalesWithWidthAndRateAndMarksEstimates) {
  EXPECT_DOUBLE_EQ(catalogue_link("pcie", "4").bytes_per_second(), 24e9);
  EXPECT_DOUBLE_EQ(catalogue_link("pcie", "Gen 4.0", 4).bytes_per_second(), 6e9);
  EXPECT_DOUBLE_EQ(catalogue_link("nvlink", "3", 4).bytes_per_second(), 80e9);
  EXPECT_DOUBLE_EQ(catalogue_link("roce", "25G", 2).bytes_per_second(), 6e9);
  EXPECT_EQ(catalogue_link("ethernet", "2500M").label(), "Ethernet 2.5G");
  EXPECT_FALSE(catalogue_link("nvlink", "3").estimate);
  EXPECT_TRUE(catalogue_link("nvlink", "5").estimate);
  EXPECT_LT(catalogue_link("infiniband", "QDR").cost.fixed, catalogue_link("roce", "40G").cost.fixed);
  EXPECT_LT(catalogue_link("roce", "40G").cost.fixed, catalogue_link("iwarp", "40G").cost.fixed);
}

TEST(Machines, HaveTheirNodesGpusAndDomains) {
  const struct {
    const char* name;
    unsigned nodes, gpus, nvswitches, domain;
  } machines[] = {{"cxl-pod", 8, 0, 0, 0},           {"dgx-2", 1, 16, 12, 16},      {"dgx-a100", 32, 256, 192, 8},
                  {"dgx-gh200", 256, 256, 132, 256}, {"dgx-h100", 32, 256, 128, 8}, {"helios", 1024, 1024, 528, 256},
                  {"nvl72", 18, 72, 18, 72},         {"nvlink-mesh", 1, 4, 0, 4},   {"pcie-box", 1, 8, 0, 2}};
  EXPECT_EQ(machine_names(machine_folders(build_tree())).size(), std::size(machines));
  for (const auto& machine : machines) {
    SCOPED_TRACE(machine.name);
    const Graph graph = load_source(machine.name);
    EXPECT_EQ(graph.nodes().size(), machine.nodes);
    EXPECT_EQ(count(graph, gpu), machine.gpus);
    EXPECT_EQ(count(graph, nvswitch), machine.nvswitches);
    EXPECT_EQ(machine.gpus == 0 ? 0 : nvlink_domain_size(graph), machine.domain);
    EXPECT_EQ(reach(graph, 0).size(), graph.devices().size());
    EXPECT_TRUE(graph.notes.empty());
  }
}

TEST(Machines, AreWiredAsBuilt) {
  const Graph box = load_source("PCIe Box");
  EXPECT_EQ(neighbours(box, "gpu2"), "pcie_switch0 PCIe 4 x16, gpu3 NVLink 3 x12");
  EXPECT_EQ(neighbours(box, "cpu1"), "pcie_switch1 PCIe 4 x16, cpu0 socket, memory1 memory");
  EXPECT_EQ(box.device(named(box, "adapter0")).fabric, "roce");
  EXPECT_EQ(neighbours(load_source("dgx-a100"), "31:adapter5"),
            "31:pcie_switch2 PCIe 4 x16, infiniband0 InfiniBand HDR");
  const Graph pod = load_source("cxl-pod");
  EXPECT_EQ(pod.link(pod.links_of(named(pod, "cxl_pool0")).front()).type.cost.fixed, kPoolLatency);
}

TEST(Machines, HeliosGrowsTenfold) {
  std::string text = shipped_text("helios");
  text.replace(text.find("pod = 4"), 7, "pod = 40");
  const Graph graph = parse(text);
  EXPECT_EQ(count(graph, gpu), 10'240U);
  EXPECT_EQ(neighbours(graph, "10239:connectx0"), "10239:cpu0 PCIe 5 x16, infiniband39 InfiniBand NDR");
}

TEST(Endpoints, AreFoundOrExplained) {
  const Graph graph = load_source("nvl72");
  EXPECT_EQ(graph.label(graph.endpoint("gpu3")), "0:gpu3");
  EXPECT_EQ(graph.label(graph.endpoint(" 17 : CPU1")), "17:cpu1");
  const auto error = [&](const char* text) { return error_of([&] { graph.endpoint(text); }); };
  EXPECT_TRUE(says(error("18:gpu0"), "nvl72 has node 0 to node 17"));
  EXPECT_TRUE(says(error("1:gpu4"), "node 1 of nvl72 has gpu0 to gpu3"));
  EXPECT_TRUE(says(error("gpu99999999999999999999999"), "gpu0 to gpu3"));
  for (const char* text : {"", "gpu", ":gpu0", "-1:gpu0", "0:0:gpu0", "gpu-1", "gpu1x", "nic0", "3"}) {
    EXPECT_TRUE(says(error(text), "is not an endpoint"));
  }
  EXPECT_TRUE(says(error_of([] { load_source("cxl-pod").endpoint("gpu0"); }), "has no GPU"));
}

TEST(Loading, ExplainsWhatIsNoDescription) {
  const Scratch scratch;
  const auto error = [](const std::string& source) { return error_of([&] { load_source(source); }); };
  EXPECT_TRUE(says(error("helois"), "helios"));
  EXPECT_TRUE(says(error(scratch.path() + "/none.toml"), "none.toml: there is no such file"));
  EXPECT_TRUE(says(error(scratch.path()), "not a regular file"));
  EXPECT_TRUE(says(error(scratch.write("big.toml", std::string(kLargestTextFile + 1, '\n'))), "limit of 256 KiB"));
}

TEST(Descriptions, ReadTheSameFromAnyEditorInAnyCase) {
  const Scratch scratch;
  std::string windows = "\uFEFF# Caf\xE9, in Latin-1\r\n";
  for (const char c : shipped_text("pcie-box")) windows += c == '\n' ? "\r\n" : std::string(1, c);
  for (const std::string& text : {windows, upper_case(windows), lower_case(windows)}) {
    const Graph graph = load_source(scratch.write("box.txt", text));
    EXPECT_EQ(neighbours(graph, "adapter0"), "pcie_switch0 PCIe 4 x16, ethernet0 RoCE 100G");
    EXPECT_EQ(neighbours(graph, "gpu7"), "pcie_switch1 PCIe 4 x16, gpu6 NVLink 3 x12");
  }
}

TEST(Descriptions, TakeARateInAnyUnit) {
  for (const std::string rate : {"400G", "400 Gb/s", "50 GB/s"}) {
    EXPECT_EQ(network_link("type = 'IB " + rate + "'").label(), "InfiniBand NDR");
    EXPECT_DOUBLE_EQ(network_link("type = 'RoCE " + rate + "'").bytes_per_second(), 48e9);
    const LinkType given = network_link("type = 'RoCE 1G', count = 2, bandwidth = '" + rate + "'");
    EXPECT_DOUBLE_EQ(given.bytes_per_second(), 100e9);
    EXPECT_FALSE(given.estimate);
  }
  EXPECT_TRUE(network_link("type = 'IB HDR', bandwidth = 'about 20 GB/s'").estimate);
  for (const std::string latency : {"\"1.5 \u00B5s\"", "'1.5 \u00B5s'", "\"1.5\xB5s\"", "'1500NS'"}) {
    EXPECT_DOUBLE_EQ(network_link("type = 'IB HDR', latency = " + latency).cost.fixed.count(), 1.5e-6);
  }
}

TEST(Descriptions, NoteHowADoubtfulUnitWasRead) {
  const Graph graph =
      parse("[node.a]\ncpu = 1\nlinks = [{from='cpu', to='memory', type='memory', bandwidth='80 gb/s'}]");
  EXPECT_DOUBLE_EQ(graph.link(0).type.bytes_per_second(), 10e9);
  EXPECT_TRUE(says(join(graph.notes, ""), "line 3: \"80 gb/s\" is taken as bits"));
}

TEST(Descriptions, AddKindsOfDeviceAndLink) {
  const Graph graph = parse(R"(
      device_kind.xpu = { like = "gpu" }
      link_kind.torus = { bandwidth = "25 GB/s", latency = "1 us" }
      link_kind.fusion = { like = "nvlink", bandwidth = "100 GB/s", latency = "2 us" }
      [node.board]
      cpu = 1
      gpu = 1
      xpu = 4
      links = [
        { from = "xpu", to = "xpu", pattern = "ring", type = "Torus x4" },
        { from = "gpu", to = "xpu[0,2-3]", type = "fusion" },
        { from = "cpu", to = "gpu0", type = "PCIe 5" },
      ])");
  EXPECT_EQ(graph.device(graph.endpoint("gpu1")).model, "xpu");
  EXPECT_EQ(neighbours(graph, "gpu1"), "gpu2 torus x4, gpu4 torus x4, gpu0 NVLink fusion");
  EXPECT_EQ(neighbours(graph, "gpu2"), "gpu1 torus x4, gpu3 torus x4");
  EXPECT_DOUBLE_EQ(graph.link(0).type.bytes_per_second(), 100e9);
}

TEST(Descriptions, DealRailsOutInTurn) {
  const Graph graph = parse(R"(
      node.host = { cpu = 1, adapter = 2, links = [{ from = "cpu", to = "adapter", type = "PCIe 4" }] }
      [cluster]
      host = 2
      rail = { kind = "network switch", count = 2 }
      [[cluster.links]]
      from = "host.adapter"
      to = "rail"
      pattern = "in turn"
      type = "InfiniBand EDR")");
  EXPECT_EQ(neighbours(graph, "rail1"), "0:adapter1 InfiniBand EDR, 1:adapter1 InfiniBand EDR");
}

struct Fault {
  std::string text;
  unsigned line;
  const char* cause;
};

void expect_refused(const std::vector<Fault>& faults) {
  for (const Fault& fault : faults) {
    const std::string error = error_of([&] { parse(fault.text); });
    EXPECT_TRUE(says(error, concat("a.toml:", fault.line, ": "))) << fault.text.substr(0, 200);
    EXPECT_TRUE(says(error, fault.cause));
  }
}

/// A node with one link, on line 4.
std::string with_link(const std::string& from, const std::string& to, const std::string& rest) {
  return concat("[node.a]\ncpu = 2\ngpu = 3\nlinks = [{ from = '", from, "', to = '", to, "', ", rest,
                " }]\nadapter = 1\nnvswitch = 1\nnetwork_switch = 1");
}

TEST(Descriptions, NameTheLineAndCauseOfAMistake) {
  expect_refused({
      {"", 1, "no [node.NAME]"},
      {"\nformat = 2", 2, "reads format 1"},
      {"\n[clustre]", 2, "unknown key \"clustre\""},
      {"[node]\ncpu = 1", 1, "write [node.NAME]"},
      {"[node.a]\ncpu = two", 2, "quotes around text"},
      {"[node.a]\ncpu = 1\nCPU = 2", 3, "given twice"},
      {"[node.a]\ncpu = -1", 2, "whole number"},
      {"[node.a]\ncpu = 1.5", 2, "whole number"},
      {"[node.a]\ngpu = 1", 1, "needs a CPU"},
      {"[node.a]\ncpu = 1\ngpus = 1", 3, "\"gpus\" is no kind of device"},
      {"[node.a]\ncpu = 1\ngpu = 1", 3, "gpu0 has no link"},
      {"[cluster]\ngpu = 1", 2, "belongs in a [node.NAME]"},
      {"[group.g]\ng = 1\n[cluster]\ng = 1", 2, "holds itself"},
      {"[link_kind.x]\nlatency = '1us'", 1, "\"bandwidth\" is missing"},
      {with_link("cpu0", "gpu3", "type = 'pcie4'"), 4, "gpu counts from 0 to 2"},
      {with_link("cpu", "gpu", "type = 'pcie4'"), 4, "2 devices cannot be linked evenly to 3"},
      {with_link("cpu", "nic", "type = 'pcie4'"), 4, "a has no \"nic\""},
      {with_link("gpu", "gpu", "type = 'nvlink3'"), 4, "add pattern"},
      {with_link("cpu0", "gpu", "type = 'pcie 7'"), 4, "no generation \"7\""},
      {with_link("cpu0", "gpu", "type = 'usb 3'"), 4, "does not start with a kind of link"},
      {with_link("cpu0", "gpu", "type = 'pcie4 x0'"), 4, "whole number"},
      {with_link("cpu0", "gpu", "type = 'pcie4', bandwidth = 400"), 4, "is not a rate"},
      {with_link("cpu0", "gpu", "type = 'pcie4', latency = 2"), 4, "is not a time"},
  });
}

TEST(Descriptions, NeverBridgeNvlinkAndANetwork) {
  const std::string own_kind = "\n[link_kind.own]\nbandwidth = '1G'\nlatency = '1us'";
  expect_refused({
      {with_link("nvswitch", "adapter", "type = 'nvlink4'"), 4, "never bridged"},
      {with_link("nvswitch", "network_switch", "type = 'IB NDR'"), 4, "never bridged"},
      {with_link("gpu", "network_switch", "type = 'nvlink4'"), 4, "never bridged"},
      {with_link("nvswitch", "network_switch", "type = 'own'") + own_kind, 4, "never bridged"},
      {with_link("gpu", "network_switch", "type = 'IB NDR'"), 4, "put an adapter between"},
  });
}

TEST(Descriptions, AreRefusedPastALimit) {
  std::string nested = "node.g0.cpu = 1\ncluster.g9 = 1\n";
  for (int level = 1; level <= 9; ++level) nested += concat("group.g", level, ".g", level - 1, " = 1\n");
  std::string dotted;
  for (int part = 0; part < 100'000; ++part) dotted += "a.";
  expect_refused({
      {"[node.a]\ncpu = 99999999999", 2, "limit of 500000"},
      {"node.a.cpu = 1\ngroup.b.a = 100000\ncluster.b = 100000", 3, "more devices than the limit of 500000"},
      {"[node.a]\ncpu = 100000", 1, "more links than the limit of 1000000"},
      {"node.a.cpu = 100\ncluster.a = 1000", 2, "more links than the limit"},
      {nested, 5, "nest deeper than the limit of 8"},
      {"a = " + std::string(100'000, '['), 1, "maximum nested value depth"},
      {dotted + "a = 1", 1, "more dots than the limit"},
  });
}

TEST(Descriptions, SurviveWhatTripsTheTomlLibrary) {
  expect_refused({
      {"\n[node.a]\ncpu\u00B5 = 1", 3, "not valid TOML"},
      {"\n\u3001", 2, "not valid TOML"},
      {"a = 1\n[\nb = 2", 2, "not valid TOML"},
      {"a = 1\n[[=]]", 2, "not valid TOML"},
      {"\na = [}]", 2, "not valid TOML"},
      {"\na = 1979-05-27T:", 2, "not valid TOML"},
  });
}

}  // namespace
}  // namespace fairlead::topology
