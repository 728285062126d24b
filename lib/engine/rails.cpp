#include "engine/rails.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "engine/loopback.h"
#include "engine/memory_plugin.h"

namespace fairlead {
namespace {

std::uint64_t find_allocation(void* rail, const void* address, const void** base, std::size_t* bytes) {
  return static_cast<Rail*>(rail)->memory->find_allocation(address, base, bytes);
}

int export_dma_buf(void* rail, const void* data, std::size_t bytes) {
  return static_cast<Rail*>(rail)->memory->export_dma_buf(data, bytes);
}

fairlead_job job_for(Rail& rail, const TransportUse& use) {
  const EngineConfig& config = *rail.config;
  const fairlead_memory memory = rail.memory->is_open() ? *config.memory : fairlead_memory{};
  return {
      .size = sizeof(fairlead_job),
      .rank = config.rank,
      .ranks = config.ranks(),
      .key = config.job_key,
      .node_members = use.node_members.data(),
      .node_size = static_cast<std::int32_t>(use.node_members.size()),
      .pipe = rail.pipe ? rail.pipe->table() : nullptr,
      .context = &rail,
      .gather_on_node =
          [](void* context, const void* mine, std::size_t bytes, void* all) {
            const Rail& self = *static_cast<Rail*>(context);
            gather_among(*self.config->pipe, {self.job.node_members, static_cast<std::size_t>(self.job.node_size)},
                         self.job.rank, mine, bytes, all);
          },
      .setting = [](void* context, const char* name) { return static_cast<Rail*>(context)->config->setting(name); },
      .warn = [](void*, const char* text) { warn(text); },
      .find_allocation = memory.find_allocation != nullptr ? find_allocation : nullptr,
      .export_dma_buf = memory.export_dma_buf != nullptr ? export_dma_buf : nullptr,
  };
}

bool is_allowed(const EngineConfig& config, const fairlead_transport& table, std::uint32_t ordinal) {
  const bool has_names = table.size > offsetof(fairlead_transport, device_name) && table.device_name != nullptr;
  return !has_names || config.allows_device(table.device_name(ordinal));
}

}  // namespace

Rails::Rails(const EngineConfig& config, const MemoryPlugin& memory, Engine& engine, const fairlead_events& events)
    : config_(config), memory_(memory) {
  open({"self", &loopback_transport(), {}}, 0, engine, events);
  for (const TransportUse& use : config.transports) {
    fairlead_reason why{};
    const std::uint32_t devices = use.table->devices(&why);
    for (std::uint32_t ordinal = 0; ordinal < devices; ++ordinal) {
      if (is_allowed(config, *use.table, ordinal)) open(use, ordinal, engine, events);
    }
  }
  cool();
}

void Rails::open(const TransportUse& use, std::uint32_t ordinal, Engine& engine, const fairlead_events& events) {
  if (rails_.size() == rails_.capacity()) {
    fatal(concat("a rank can use ", int{FAIRLEAD_MAX_RAILS}, " devices, and ", use.name, " brings more"));
  }
  auto rail = std::make_unique<Rail>();
  std::memcpy(&rail->table, use.table, std::min(use.table->size, sizeof rail->table));
  rail->engine = &engine;
  rail->config = &config_;
  rail->memory = &memory_;
  rail->index = static_cast<std::uint8_t>(rails_.size());
  rail->transport = use.name;
  rail->ordinal = ordinal;
  rail->info.size = sizeof rail->info;
  rail->events = events;
  rail->events.context = rail.get();
  const bool uses_pipe = (rail->table.flags & FAIRLEAD_USES_PIPE) != 0;
  if (uses_pipe) rail->pipe.emplace(*config_.pipe, claim_tags(use.name));
  rail->job = job_for(*rail, use);

  fairlead_reason why{};
  rail->handle = rail->table.open(&rail->job, ordinal, &rail->events, &rail->info, &why);
  if (rail->handle == nullptr) {
    const std::string text = concat("going without ", use.name, ": ", why.text);
    // Peers take such a rail for granted, and would send into the void.
    if (uses_pipe) fatal(text);
    if (why.text[0] != '\0') warn(text);
    return;
  }
  const bool only_reads = !rail->carries() && rail->needs_address() && rail->table.read != nullptr;
  if (rail->info.max_fragment < FAIRLEAD_MIN_FRAGMENT && !only_reads) {
    fatal(concat("transport ", use.name, " takes fragments of ", rail->info.max_fragment, " bytes; the least is ",
                 int{FAIRLEAD_MIN_FRAGMENT}));
  }
  if (rail->carries() && rail->table.reserve == nullptr)
    fatal(concat("transport ", use.name, " takes fragments, but has no `reserve`"));
  if (rail->info.device == nullptr) rail->info.device = "";
  if (rail->table.read == nullptr) rail->info.readable_kinds = 0;
  rails_.push_back(std::move(rail));
}

// Tags follow from the name alone, as ranks may differ in what else they open. The first share is the engine's.
int Rails::claim_tags(const std::string& transport) const {
  constexpr std::uint32_t kShares = kPipeTags / FAIRLEAD_PIPE_TAGS - 1;
  std::uint32_t hash = 0;
  for (const unsigned char letter : transport) hash = (hash * 131 + letter) % kShares;
  const int first_tag = static_cast<int>(hash + 1) * FAIRLEAD_PIPE_TAGS;
  for (const auto& rail : rails_) {
    if (rail->pipe && rail->pipe->first_tag() == first_tag) {
      fatal(concat("transports ", transport, " and ", rail->transport, " would share tags; rename one of them"));
    }
  }
  return first_tag;
}

void Rails::cool() {
  const bool one_node = config_.is_one_node();
  const bool has_node_rail =
      std::ranges::any_of(rails_, [](const auto& rail) { return rail->index != kLoopback && rail->node_only(); });
  const bool alone = config_.ranks() == 1;
  hot_.clear();
  for (const auto& rail : rails_) {
    rail->hot = rail->used = false;
    if (rail->index == kLoopback || !rail->carries()) continue;
    if (rail->node_only() || !one_node || (!has_node_rail && !alone)) heat(*rail);
  }
}

void Rails::cool_unused() {
  for (Rail* rail : hot_) rail->hot = rail->node_only() || std::exchange(rail->used, false);
  hot_.erase(std::remove_if(hot_.begin(), hot_.end(), [](const Rail* rail) { return !rail->hot; }), hot_.end());
}

int Rails::poll_cold() {
  int events = 0;
  for (const auto& rail : rails_) {
    if (!rail->hot) events += rail->table.poll(rail->handle);
  }
  return events;
}

}  // namespace fairlead
