#include "unit/collective/trial.h"

#include <algorithm>
#include <cstring>

namespace fairlead::collective {

using enum Collective;
using test::Bytes;

namespace {

template <typename T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

/// An element is the map x -> scale * x + shift, as two 32-bit fields that are `gap` apart. This gives left(right(x)).
void compose(const std::byte* left, std::byte* right, std::ptrdiff_t gap) {
  const auto scale = load<std::uint32_t>(left);
  store(right, scale * load<std::uint32_t>(right));
  store(right + gap, scale * load<std::uint32_t>(right + gap) + load<std::uint32_t>(left + gap));
}

Reduction composition(std::ptrdiff_t first, std::ptrdiff_t gap, std::ptrdiff_t extent) {
  const auto function = [=](const void* in, void* inout, std::size_t count) {
    for (std::ptrdiff_t at = first; count-- != 0; at += extent) {
      compose(displaced(static_cast<const std::byte*>(in), at), displaced(static_cast<std::byte*>(inout), at), gap);
    }
  };
  return Reduction::user(function, Layout::vector(2, 1, gap, Layout::bytes(4)).shifted(first).resized(extent).share(),
                         false);
}

void add_doubles(const void* in, void* inout, std::size_t count) {
  for (std::size_t at = 0; at < count * sizeof(double); at += sizeof(double)) {
    std::byte* sum = static_cast<std::byte*>(inout) + at;
    store(sum, load<double>(static_cast<const std::byte*>(in) + at) + load<double>(sum));
  }
}

Bytes join(Arithmetic arithmetic, const Bytes& left, Bytes right) {
  for (std::size_t at = 0; at < left.size(); at += element_bytes(arithmetic)) {
    const std::byte* a = &left[at];
    std::byte* b = &right[at];
    if (arithmetic == Arithmetic::kIntegerSum) {
      store(b, load<std::uint32_t>(a) + load<std::uint32_t>(b));
    } else if (arithmetic == Arithmetic::kComposition) {
      compose(a, b, 4);
    } else if (arithmetic == Arithmetic::kMaxLoc) {
      const bool left_wins =
          load<double>(a) != load<double>(b) ? load<double>(a) > load<double>(b) : load<int>(a + 8) < load<int>(b + 8);
      if (left_wins) std::memcpy(b, a, 12);
    } else {
      store(b, load<double>(a) + load<double>(b));
    }
  }
  return right;
}

// The doubles are whole numbers below 2^110, and the conversion rounds correctly.
Bytes exact_sum(const std::vector<Bytes>& arrays) {
  Bytes result(arrays.front().size());
  for (std::size_t at = 0; at < result.size(); at += sizeof(double)) {
    __int128 sum = 0;
    for (const Bytes& array : arrays) sum += static_cast<__int128>(load<double>(&array[at]));
    store(&result[at], static_cast<double>(sum));
  }
  return result;
}

Buffer for_cpu(const test::UserBuffer& user) {
  Buffer buffer = user.buffer();
  buffer.base = test::Allocation::reachable(buffer.base, 1);
  return buffer;
}

std::vector<Buffer> cut(const Buffer& buffer, const Sizes& sizes) {
  std::vector<Buffer> blocks;
  const Sizes offsets = offsets_of(sizes);
  blocks.reserve(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) blocks.push_back(buffer.part(offsets[i], sizes[i]));
  return blocks;
}

}  // namespace

std::size_t element_bytes(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::kIntegerSum ? 4 : arithmetic == Arithmetic::kMaxLoc ? 12 : 8;
}

Trial::Trial(const Call& call, Arithmetic arithmetic, DomainIds nodes, std::uint64_t seed, unsigned gpu_percent)
    : call_(call),
      arithmetic_(arithmetic),
      nodes_(std::move(nodes)),
      dice_(seed),
      gpu_percent_(gpu_percent),
      members_(call.size) {
  for (int index = 0; index < call.size; ++index) {
    Member& member = members_[index];
    const Sizes offsets = offsets_of(call.outputs(index));
    member.contribution = any_data(total(call.inputs(index)));
    const std::size_t bytes = member.contribution.size();
    const bool shares = call.is_in_place(index) && call.collective != kScatter && call.collective != kScatterv;
    member.input = any_buffer(bytes);
    member.output = any_buffer(std::max(offsets.back(), shares ? bytes : 0));
    for_cpu(*member.input).unpack(0, member.contribution.data(), bytes);
    if (shares)
      for_cpu(*member.output).unpack(offsets[call.first_input_block(index)], member.contribution.data(), bytes);
    member.output_at_start = member.output->payload();
  }
}

std::unique_ptr<test::UserBuffer> Trial::any_buffer(std::size_t bytes) {
  const bool is_contiguous = dice_.percent(60);
  const bool on_gpu = gpu_percent_ != 0 && dice_.percent(gpu_percent_);
  const test::Shape shape{.bytes = bytes,
                          .memory = on_gpu ? FAIRLEAD_MEMORY_GPU : FAIRLEAD_MEMORY_HOST,
                          .block = is_contiguous ? 0 : 1 + dice_.below(99),
                          .backwards = dice_.percent(30)};
  return std::make_unique<test::UserBuffer>(shape, dice_.next());
}

Bytes Trial::any_data(std::size_t bytes) {
  Bytes data = test::noise(bytes, dice_.next());
  if (!call_.reduces() || arithmetic_ == Arithmetic::kIntegerSum) return data;
  for (std::size_t at = 0; at < bytes; at += element_bytes(arithmetic_)) {
    if (arithmetic_ == Arithmetic::kComposition) {
      store(&data[at], load<std::uint32_t>(&data[at]) | 1);  // Even scales would multiply to 0.
    } else if (arithmetic_ == Arithmetic::kMaxLoc) {
      store(&data[at], static_cast<double>(dice_.below(3)));
    } else {
      const double size =
          dice_.percent(50) ? 0x1p100 : static_cast<double>(1 + (dice_.next() >> (1 + dice_.below(20))));
      store(&data[at], dice_.percent(50) ? size : -size);
    }
  }
  return data;
}

Reduction Trial::reduction() {
  const auto predefined = [](Operator op, Scalar scalar, bool exact = false) {
    return Reduction::predefined(op, scalar, exact).value();
  };
  switch (arithmetic_) {
    case Arithmetic::kIntegerSum:
      return predefined(Operator::kSum, Scalar::kInt32);
    case Arithmetic::kMaxLoc:
      return predefined(Operator::kMaxLoc, Scalar::kDoubleInt32);
    case Arithmetic::kComposition:
      if (dice_.percent(50)) return composition(0, 4, 8);
      return dice_.percent(50) ? composition(4000, 8, 16) : composition(-100, -8, -20);
    case Arithmetic::kUsersSum:
      return Reduction::user(add_doubles, Layout::bytes(sizeof(double)).share(), true);
    default:
      return predefined(Operator::kSum, Scalar::kDouble, arithmetic_ == Arithmetic::kExactSum);
  }
}

void Trial::start(int member, Collectives& collectives, Team& team) {
  std::vector<LayoutRef> layouts;
  const auto with_fleeting_layout = [&](Buffer buffer) {
    if (buffer.layout != nullptr) buffer.layout = layouts.emplace_back(buffer.layout->share()).get();
    if (buffer.bytes != 0) buffer.memory = test::Allocation::kind_at(buffer.base);
    return buffer;
  };
  const Buffer input = with_fleeting_layout(members_[member].input->buffer());
  dispatch(member, collectives, team, input, with_fleeting_layout(members_[member].output->buffer()));
}

void Trial::dispatch(int member, Collectives& collectives, Team& team, const Buffer& input, const Buffer& output) {
  Run& run = members_[member].run;
  const bool in_place = call_.is_in_place(member);
  const bool uneven = call_.is_uneven();
  const OrInPlace from = in_place ? kInPlace : OrInPlace(input);
  const OrInPlace to = in_place ? kInPlace : OrInPlace(output);
  const std::vector<Buffer> inputs = cut(input, call_.inputs(member));
  const std::vector<Buffer> outputs = cut(output, call_.outputs(member));
  const int root = call_.root;
  switch (call_.collective) {
    case kBarrier:
      return collectives.barrier(run, team);
    case kBcast:
      return collectives.bcast(run, team, output, root);
    case kReduce:
      return collectives.reduce(run, team, from, output, reduction(), root);
    case kAllreduce:
      return collectives.allreduce(run, team, from, output, reduction());
    case kReduceScatter:
      return collectives.reduce_scatter(run, team, from, output, reduction(), uneven ? call_.inputs(member) : Sizes{});
    case kScan:
      return collectives.scan(run, team, from, output, reduction());
    case kExscan:
      return collectives.exscan(run, team, from, output, reduction());
    case kGather:
      return collectives.gather(run, team, from, output, root);
    case kGatherv:
      return collectives.gatherv(run, team, from, outputs, root);
    case kScatter:
      return collectives.scatter(run, team, input, to, root);
    case kScatterv:
      return collectives.scatterv(run, team, inputs, to, root);
    case kAllgather:
      return collectives.allgather(run, team, from, output);
    case kAllgatherv:
      return collectives.allgatherv(run, team, from, outputs);
    case kAlltoall:
      return collectives.alltoall(run, team, from, output);
    case kAlltoallv:
      return collectives.alltoallv(run, team, in_place ? Blocks{} : inputs, outputs);
    case kNeighborAllgather:
      return uneven ? collectives.neighbor_allgatherv(run, team, input, outputs)
                    : collectives.neighbor_allgather(run, team, input, output);
    case kNeighborAlltoall:
      return uneven ? collectives.neighbor_alltoallv(run, team, inputs, outputs)
                    : collectives.neighbor_alltoall(run, team, input, output);
  }
}

Bytes Trial::input_block(int member, int block) const {
  const Sizes offsets = offsets_of(call_.inputs(member));
  const std::byte* data = members_[member].contribution.data();
  return {data + offsets[block], data + offsets[block + 1]};
}

Bytes Trial::reduced(int block, int contributors) const {
  std::vector<Bytes> arrays(contributors);
  for (int member = 0; member < contributors; ++member) arrays[member] = input_block(member, block);
  if (arithmetic_ == Arithmetic::kExactSum) return exact_sum(arrays);
  const auto join_two = [this](const Bytes& left, const Bytes& right) { return join(arithmetic_, left, right); };
  const bool is_scan = call_.collective == kScan || call_.collective == kExscan;
  if (is_scan || arithmetic_ == Arithmetic::kComposition) return pairwise(arrays, join_two);
  return by_the_tree(arrays, first_members(contributors), {nodes_}, join_two);
}

bool Trial::check_and_reuse(int index) {
  Member& member = members_[index];
  Bytes expected = member.output_at_start;
  const Sizes offsets = offsets_of(call_.outputs(index));
  const std::size_t* offset = offsets.data();
  for (const auto [source, block, contributors] : call_.expected(index)) {
    std::byte* place = expected.data() + *offset++;
    if (contributors != 0) std::ranges::copy(reduced(block, contributors), place);
    if (source != Neighbors::kNobody) std::ranges::copy(input_block(source, block), place);
  }
  const bool is_right = member.output->holds_just(expected) && member.input->holds_just(member.contribution);
  member.input->overwrite();
  member.output->overwrite();
  return is_right && !member.run.truncated && !member.run.fell_short;
}

}  // namespace fairlead::collective
