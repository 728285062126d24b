// What `shm` takes from a peer: its card at the meeting, the slots and credit in its segment, and its keys.
// Every process id stays this process's own, so nothing here looks at another one.

#include "input.h"
#include "shm/rail.h"

using namespace fairlead;
using fuzz::require;

namespace {

constexpr std::array<std::int32_t, 2> kMembers = {0, 1};

/// As in the meeting.
struct Card {
  shm::Whereabouts segment;
  shm::RemoteMemory::Proof memory;
};

/// Rank 1, which has a true segment and tells lies about it.
struct Liar {
  explicit Liar(fuzz::Input& input) : input(input) {}

  Card card() const {
    Card card{segment.whereabouts(), shm::RemoteMemory::own_proof()};
    for (std::uint64_t* field :
         {&card.segment.nonce, &card.segment.device, &card.segment.inode, &card.memory.address, &card.memory.value}) {
      if (input.below(16) == 1) *field = input.number();
    }
    if (input.below(16) == 1) card.segment.descriptor = static_cast<std::int32_t>(input.number());
    return card;
  }

  void gather(const void* mine, std::size_t bytes, void* all) const {
    std::byte* theirs = static_cast<std::byte*>(std::memcpy(all, mine, bytes)) + bytes;
    if (bytes == kMembers.size()) {  // Whose segments it has attached.
      std::fill_n(theirs, bytes, static_cast<std::byte>(input.below(256) - 1));
      return;
    }
    require(bytes == sizeof(Card), "this target's Card is out of date");
    const Card told = card();
    std::memcpy(theirs, &told, bytes);
  }

  void fill_slot(std::uint32_t index) const {
    shm::Slot& slot = segment.at<shm::Slot>(geometry.ring_offset(0))[index % geometry.ring_slots()];
    slot.bytes = static_cast<std::uint32_t>(input.number());
    slot.offset = static_cast<std::uint32_t>(input.flag() ? input.number() : geometry.segment_bytes() - input.number());
    slot.stamp = index + 1;
  }

  void give_credit() const {
    segment.at<shm::Credit>(geometry.credit_offset(0))->consumed = static_cast<std::uint32_t>(input.number());
  }

  fuzz::Input& input;
  static inline const shm::Geometry geometry{kMembers.size()};
  shm::Segment segment = shm::Segment::create(geometry.segment_bytes());
};

void take(void* /*context*/, std::int32_t /*peer*/, const void* fragment, std::size_t bytes) {
  require(reinterpret_cast<std::uintptr_t>(fragment) % 8 == 0, "a fragment is not aligned");
  require(bytes <= shm::Rail::kMaxFragment, "a fragment is too long");
  static std::array<std::byte, shm::Rail::kMaxFragment> copy;
  std::memcpy(copy.data(), fragment, bytes);
}

void use(const fairlead_transport& table, fairlead_rail* rail, fairlead_connection* connection, const Liar& liar) {
  fuzz::Input& input = liar.input;
  std::vector<std::byte> landing(100);
  for (std::uint32_t slots = 0; !input.empty(); table.poll(rail)) {
    const unsigned what = input.below(4);
    if (what == 0) {
      liar.fill_slot(slots++);
    } else if (what == 1) {
      liar.give_credit();
    } else if (what == 2) {
      const std::size_t bytes = 1 + input.number() % shm::Rail::kMaxFragment;
      if (void* room = table.reserve(connection, bytes)) std::memset(room, 1, bytes), table.commit(connection, bytes);
    } else {
      const shm::Key key{input.flag() ? input.number() : reinterpret_cast<std::uintptr_t>(&liar), input.number()};
      const std::size_t key_bytes = sizeof key - input.below(2);
      table.read(connection, &key, key_bytes, input.number(), landing.data(), landing.size(), FAIRLEAD_MEMORY_HOST, {});
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::Input input(data, size);
  Liar liar(input);
  fairlead_job job{};
  job.ranks = job.node_size = kMembers.size();
  job.node_members = kMembers.data();
  job.context = &liar;
  job.gather_on_node = [](void* self, auto... arguments) { static_cast<Liar*>(self)->gather(arguments...); };
  job.warn = [](void*, const char*) {};
  const fairlead_events events{sizeof events, nullptr, take, [](void*, void*, const char*) {},
                               [](void*, std::int32_t, const char*) {}};
  const auto& table = *static_cast<const fairlead_transport*>(fairlead_plugin_entry()->table);
  fairlead_rail_info info{};
  fairlead_reason why{};
  fairlead_rail* rail = table.open(&job, 0, &events, &info, &why);
  require(rail != nullptr, why.text);
  if (fairlead_connection* connection = table.connect(rail, 1, nullptr, 0)) use(table, rail, connection, liar);
  table.close(rail);
  return 0;
}
