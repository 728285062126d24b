// What `cxl` takes from others: an address, a label, and the doors, slots and credit in a pool, with true seals or not.

#include <sys/mman.h>
#include <unistd.h>

#include "cxl/label.h"
#include "cxl/rail.h"
#include "input.h"

using namespace fairlead;
using fuzz::require;

namespace {

constexpr std::uint64_t kEpoch = 7;
constexpr int kRanks = 2;
constexpr std::size_t kPoolBytes = 2 << 20;

std::string new_file() {
  const int file = memfd_create("pool", 0);
  require(ftruncate(file, kPoolBytes) == 0, "no file");
  return concat("/proc/self/fd/", file);
}

const fairlead_transport& table() { return *static_cast<const fairlead_transport*>(fairlead_plugin_entry()->table); }

/// Open for the whole run, as claiming a pool takes a pause.
struct Member {
  explicit Member(std::int32_t rank) {
    job.rank = rank;
    job.ranks = kRanks;
    job.key = kEpoch;
    job.node_members = &job.rank;
    job.node_size = 1;
    job.setting = [](void*, const char* name) -> const char* {
      static const std::string* const path = new std::string(new_file());
      return std::string_view(name) == "FAIRLEAD_CXL_PATH" ? path->c_str() : nullptr;
    };
    job.warn = [](void*, const char*) {};
    fairlead_reason why{};
    rail = table().open(&job, 0, &events, &info, &why);
    require(rail != nullptr, why.text);
  }

  fairlead_job job{};
  fairlead_events events{};
  fairlead_rail_info info{};
  fairlead_rail* rail = nullptr;
};

void try_an_address(fuzz::Input& input) {
  static const Member own(0), peer(1);
  const std::string truth(static_cast<const char*>(peer.info.address), peer.info.address_bytes);
  std::vector<char> address(truth.begin(), truth.end());
  char& changed = address[input.below(address.size())];
  changed = static_cast<char>(changed ^ input.below(256));
  if (input.flag()) address.resize(input.below(20));
  fairlead_connection* connection = table().connect(own.rail, 1, address.data(), address.size());
  require((connection != nullptr) == std::ranges::equal(address, truth), "only the true address connects");
  if (connection != nullptr) table().disconnect(connection);
}

void try_a_label(const cxl::Pool& pool, fuzz::Input& input) {
  const cxl::Label label{cxl::Label::kMagic, cxl::Label::kFormat, input.number(), input.number()};
  pool.at<cxl::Sealed<cxl::Label>>(0)->store(label, 0, cxl::Flushing());
  pool.at<cxl::Sealed<cxl::Owner>>(cxl::Layout::kOwnerOffset)->store({kEpoch, input.number()}, 0, cxl::Flushing());
  const std::size_t seats = cxl::Lease::owner_of(pool).value_or(cxl::Owner{}).ranks;
  require(seats < pool.bytes() && cxl::Layout::seat_offset(seats) <= pool.bytes(), "a seat lies outside the pool");
  const std::size_t ranks = 1 + input.number() % INT32_MAX;
  try {
    require(cxl::Layout(ranks, cxl::adopt(pool, ranks, 1).bytes).bytes() <= pool.bytes(), "a job outgrows its pool");
  } catch (const Error&) {
    return;
  }
}

/// Rank 1, which writes what it likes to its region.
class Forger {
 public:
  Forger(const cxl::Site& site, fuzz::Input& input) : site_(site), input_(input) {}

  void write_door() {
    door_ = {input_.number(), input_.number()};
    site_.area(1, 0).door.store(door_, kEpoch, cxl::Flushing());
    slots_ = 0;
  }

  void give_credit() { site_.area(1, 0).credit.consumed = static_cast<std::uint32_t>(input_.number()); }

  void fill_slot() {
    const std::size_t region_bytes = site_.layout.region_bytes();
    const std::uint32_t place = static_cast<std::uint32_t>(door_.session >> 32) + slots_;
    shm::Slot& slot = site_.slots(1, 0)[slots_++ % site_.layout.ring_slots()];
    slot.bytes = static_cast<std::uint32_t>(input_.number());
    slot.offset = static_cast<std::uint32_t>(input_.flag() ? input_.number() : region_bytes - input_.number());
    slot.stamp = place + 1;
    const bool is_small = slot.bytes <= cxl::kMaxInSlot;
    if (!is_small && std::size_t{slot.offset} + slot.bytes > region_bytes) return;
    const std::byte* payload = is_small ? slot.data.data() : site_.region(1) + slot.offset;
    const std::uint64_t seal = cxl::seal_of(payload, slot.bytes, door_.session + place);
    std::memcpy(&slot.data[cxl::kMaxInSlot], &seal, sizeof seal);
  }

 private:
  const cxl::Site& site_;
  fuzz::Input& input_;
  cxl::Door door_{};
  std::uint32_t slots_ = 0;
};

void try_the_rings(fuzz::Input& input) {
  const cxl::Layout layout(kRanks, 0);
  // On the heap, where ASan sees a step past the end.
  static std::vector<cxl::Seat> memory(layout.bytes() / sizeof(cxl::Seat));
  const cxl::Site site{reinterpret_cast<std::byte*>(memory.data()), layout, kEpoch, 0};
  for (int rank = 0; rank < kRanks; ++rank) std::memset(site.region(rank), 0, layout.blocks_offset());
  const fairlead_events events{sizeof events, nullptr,
                               [](void*, std::int32_t peer, const void*, std::size_t bytes) {
                                 require(peer == 1 && bytes >= 1 && bytes <= cxl::kMaxFragment, "a bad fragment");
                               },
                               nullptr, [](void*, std::int32_t, const char*) {}};
  cxl::Endpoint<cxl::Flushing> endpoint(
      site, [](int) { return cxl::Flushing(); }, events);
  cxl::Link<cxl::Flushing>& link = endpoint.connect(1, 1);
  for (Forger forger(site, input); !input.empty(); endpoint.poll([] { return true; })) {
    const unsigned what = input.below(8);
    const std::size_t bytes = what == 3 ? 1 + input.number() % cxl::kMaxFragment : 0;
    if (what == 0) forger.write_door();
    if (what == 1) forger.give_credit();
    if (what == 2) endpoint.keep_house();
    if (what == 3 && endpoint.reserve(link, bytes) != nullptr) endpoint.commit(link, bytes);
    if (what == 4) endpoint.disconnect(link), endpoint.connect(1, input.number() | 1);
    if (what > 4) forger.fill_slot();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const cxl::Pool pool(new_file(), cxl::Pool::Access::kWrite);
  fuzz::Input input(data, size);
  try_an_address(input);
  try_a_label(pool, input);
  try_the_rings(input);
  return 0;
}
