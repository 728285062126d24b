// Two engines exchange messages by every protocol, while fragments are made up, and true ones changed on their way.

#include <deque>
#include <list>
#include <memory>

#include "ending.h"
#include "input.h"
#include "support/cheapest.h"
#include "support/cluster.h"
#include "support/user_buffer.h"

namespace fairlead::fuzz {
namespace {

using test::Bytes;
using wire::Kind;

constexpr std::array<std::size_t, 8> kSizes = {0, 8, 100, 1000, 4096, 9000, 20'000, kEagerLimit + 4096};

void append(Bytes& fragment, const auto& value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  fragment.insert(fragment.end(), bytes.begin(), bytes.end());
}

std::uint64_t word_from(Input& input) {
  switch (input.below(8)) {
    case 5:
      return input.pick(kSizes) + input.below(3) - 1;
    case 6: {
      const std::uint64_t low = input.number() & UINT32_MAX;
      return low | input.number() << 32;
    }
    case 7:
      return input.raw<std::uint16_t>();
    default:
      return input.number();
  }
}

/// The header of some kind, or of none; then words, bytes or another header.
Bytes make_up(Input& input) {
  Bytes fragment;
  for (unsigned next = 1; next != 0 && fragment.size() < FAIRLEAD_MIN_FRAGMENT; next = input.below(4)) {
    if (next == 1) {
      const auto kind = static_cast<Kind>(input.below(static_cast<unsigned>(Kind::kStatus) + 2));
      const unsigned flags = input.below(4);
      append(fragment, wire::Lead(kind, input.number(), (flags & 1) != 0, (flags & 2) != 0));
      const bool is_brief = kind == Kind::kData || kind == Kind::kSeal || kind == Kind::kStatus;
      const int words = is_brief ? 1 : kind == Kind::kInline || kind == Kind::kShard ? 2 : 3;
      for (int word = 0; word < words; ++word) append(fragment, word_from(input));
    } else if (next == 2) {
      append(fragment, word_from(input));
    } else {
      fragment.resize(fragment.size() + input.number() % 1024);
    }
  }
  return fragment;
}

/// Stands between the fake fabric and the engines.
class Tap {
 public:
  struct Change {
    enum How : std::uint8_t { kWord, kKind, kSize, kRepeat, kDrop, kWays };
    unsigned fragments_before;
    How how;
    std::size_t word;
    std::uint64_t value;
  };

  explicit Tap(const test::FabricOptions& options) : table(*test::FakeFabric(options).table()), open_(table.open) {
    current = this;
    table.open = [](const fairlead_job* job, std::uint32_t device, const fairlead_events* events,
                    fairlead_rail_info* info, fairlead_reason* why) {
      return current->open_(job, device, &current->listeners_.emplace_back(tapped(*events)), info, why);
    };
  }

  fairlead_transport table;
  std::deque<Change> changes;

 private:
  static fairlead_events tapped(fairlead_events events) {
    current->arrived_ = events.arrived;
    events.arrived = [](void* context, std::int32_t peer, const void* data, std::size_t bytes) {
      const auto* first = static_cast<const std::byte*>(data);
      current->pass_on(context, peer, Bytes(first, first + bytes));
    };
    return events;
  }

  void pass_on(void* context, std::int32_t peer, Bytes fragment) {
    int times = 1;
    if (!changes.empty() && changes.front().fragments_before-- == 0) {
      times = apply(changes.front(), fragment);
      changes.pop_front();
    }
    const Bytes exact = fragment;  // With no spare capacity to hide an overrun.
    // Going on after a refusal is like losing that fragment, and lets one run try many.
    for (; times != 0; --times) survives([&] { arrived_(context, peer, exact.data(), exact.size()); });
  }

  /// Returns how many times the fragment is to arrive.
  static int apply(const Change& change, Bytes& fragment) {
    const std::size_t at = change.word * sizeof change.value;
    const bool is_inside = at + sizeof change.value <= fragment.size();
    if (change.how == Change::kWord && is_inside) std::memcpy(&fragment[at], &change.value, sizeof change.value);
    if (change.how == Change::kKind && is_inside) fragment[at] = static_cast<std::byte>(change.value);
    if (change.how == Change::kSize) fragment.resize(1 + change.value % (2 * fragment.size()));
    return change.how == Change::kRepeat ? 2 : change.how == Change::kDrop ? 0 : 1;
  }

  static inline Tap* current = nullptr;
  decltype(fairlead_transport::open) open_;
  decltype(fairlead_events::arrived) arrived_ = nullptr;
  std::list<fairlead_events> listeners_;
};

/// It is freed once it is done, so that ASan sees any later use.
template <typename Base>
struct Owned : Base {
  Owned(Engine& engine, Input& input) : engine(engine), user(shape_from(input), 1) {
    this->envelope.tag = static_cast<std::int32_t>(input.below(2));
    this->buffer = user.buffer();
    engine.classify(this->buffer);
  }

  static test::Shape shape_from(Input& input) {
    const std::size_t bytes = input.pick(kSizes);
    const unsigned form = input.below(8);
    return {bytes, form >= 5 ? FAIRLEAD_MEMORY_GPU : FAIRLEAD_MEMORY_HOST, form % 4 == 3 ? std::size_t{500} : 0};
  }

  Engine& engine;
  test::UserBuffer user;
};

struct Landing final : Owned<Receive>, Consumer {
  using Owned::Owned;

  void consume(std::size_t offset, const std::byte* /*data*/, std::size_t bytes) override {
    require(offset <= buffer.bytes && bytes <= buffer.bytes - offset, "a piece lies outside its receive");
    require(offset % 64 == 0 || bytes == 0, "a piece would start in the middle of an element");
  }
};

class Run {
 public:
  explicit Run(Input& input) : input_(input), options_(choose_options()), tap_(options_.fabric), job_(with_tap()) {}

  void play() {
    if (input_.below(4) != 0) require(job_.connect_all(), "the ranks do not meet");
    for (int moves = 0; moves < 100 && !input_.empty(); ++moves) move();
    step(30);
  }

  void check_bounds() const {
    for (const Landing& receive : receives_) check_bounds_of(receive);
  }

 private:
  test::ClusterOptions choose_options() {
    static const test::Cheapest kCheapest;
    test::ClusterOptions options;
    const unsigned bits = input_.below(256);
    options.node_of = {0, (bits & 1) != 0 ? 0 : 1};
    options.fabric.disconnects = (bits & 2) != 0;
    options.fabric.only_reads_on_device_1 = (bits & 4) != 0;
    options.fabric.failed_read_percent = (bits & 8) != 0 ? 30 : 0;
    options.fabric.bytes_per_poll[0] = (bits & 16) != 0 ? 4096 : 0;
    options.fabric.window = (bits & 32) != 0 ? 2 : 16;
    options.fabric.max_delay = 2;
    options.fabric.key_bytes = 8;
    if ((bits & 64) != 0) options.unexpected_budget = 1000;
    options.learns = (bits & 128) != 0;
    options.selector = &kCheapest;
    options.time_per_step = Seconds(0.05);
    return options;
  }

  test::ClusterOptions with_tap() {
    test::ClusterOptions options = options_;
    options.has_fabric = false;
    options.more_transports = {{"fake", &tap_.table, {}}};
    return options;
  }

  void move() {
    const unsigned what = input_.below(12);
    const unsigned place = input_.below(4);
    const int rank = static_cast<int>(place & 1);
    const unsigned device = options_.fabric.only_reads_on_device_1 ? 0 : place >> 1;
    switch (what) {
      case 0:
      case 1:
        return send(rank);
      case 2:
      case 3:
        return receive(rank);
      case 4:
        return rank == 0 ? cancel_one(sends_) : cancel_one(receives_);
      case 5:
      case 6:
        for (unsigned more = input_.below(4) + 1; more != 0; --more) {
          job_.fabric().inject(1 - rank, rank, device, make_up(input_));
        }
        return;
      case 7:
        return tap_.changes.push_back({input_.below(16),
                                       static_cast<Tap::Change::How>(input_.below(Tap::Change::kWays)), input_.below(8),
                                       word_from(input_)});
      case 8:
        job_.asleep = place < 2 ? rank : -1;
        return;
      case 9:
        return pull_or_plug(device);
      default:
        return step(1 + input_.below(12));
    }
  }

  void send(int rank) {
    Engine& engine = job_[rank];
    Owned<Send>& send = sends_.emplace_back(engine, input_);
    send.synchronous = input_.flag();
    std::vector<Candidate> open;
    if (engine.is_connected(1 - rank)) open = engine.candidates(1 - rank, send.buffer);
    std::erase_if(open, [&](const Candidate& one) { return one.max_bytes < send.buffer.bytes; });
    const unsigned choice = input_.below(open.size() + 1);
    engine.start(send, 1 - rank, choice != 0 ? &open[choice - 1].route : nullptr);
  }

  void receive(int rank) {
    Landing& receive = receives_.emplace_back(job_[rank], input_);
    const unsigned bits = input_.below(8);
    if ((bits & 1) != 0) receive.envelope = {0, kAny, kAny};
    if ((bits & 2) != 0) receive.consumer = &receive;
    Arrival* claimed = (bits & 4) != 0 ? job_[rank].claim(receive.envelope) : nullptr;
    claimed != nullptr ? job_[rank].start(receive, *claimed) : job_[rank].start(receive);
  }

  void cancel_one(auto& operations) {
    if (operations.empty()) return;
    auto& operation = *std::next(operations.begin(), input_.below(operations.size()));
    operation.engine.cancel(operation);
  }

  void pull_or_plug(unsigned device) {
    if (!options_.fabric.disconnects || options_.fabric.only_reads_on_device_1) return;
    const unsigned kind = input_.below(4);
    kind == 3 ? job_.fabric().plug_in(device) : job_.fabric().unplug({device, static_cast<test::Fault::Kind>(kind)});
  }

  void step(unsigned times) {
    for (; times != 0; --times) {
      job_.step();
      std::erase_if(receives_, [](const Landing& one) { return one.done && (check_bounds_of(one), true); });
      std::erase_if(sends_, [](const Send& one) { return one.done; });
    }
  }

  static void check_bounds_of(const Landing& receive) {
    require(receive.user.holds_just(receive.user.payload()), "a receive has written outside its buffer");
  }

  Input& input_;
  test::ClusterOptions options_;
  Tap tap_;
  std::list<Owned<Send>> sends_;
  std::list<Landing> receives_;
  test::Cluster job_;
};

}  // namespace
}  // namespace fairlead::fuzz

/// Whatever comes, the engine stays within its memory, and goes on or ends the job for that reason.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fairlead::fuzz::Input input(data, size);
  fairlead::fuzz::Run run(input);
  fairlead::fuzz::survives([&] { run.play(); });
  run.check_bounds();
  return 0;
}
