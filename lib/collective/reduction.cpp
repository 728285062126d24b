#include "collective/reduction.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace fairlead::collective {

struct Reduction::User {
  Function function;
  LayoutRef element;

  /// Whether packed elements lie just as the function expects them, alignment included.
  bool takes_packed() const { return element->first_offset() == 0 && element->is_contiguous(2); }

  void apply_packed(const std::byte* left, const std::byte* right, std::byte* out, std::size_t bytes,
                    Scratch& spare) const {
    std::byte* inout = out == left ? spare.reserve(bytes) : out;
    if (inout != right) std::memcpy(inout, right, bytes);
    function(left, inout, bytes / element->size());
    if (inout != out) std::memcpy(out, inout, bytes);
  }

  void apply_unpacked(const std::byte* left, const std::byte* right, std::byte* out, std::size_t bytes,
                      Scratch& spare) const {
    const std::size_t count = bytes / element->size();
    const std::ptrdiff_t last = static_cast<std::ptrdiff_t>(count - 1) * element->extent();
    // The origins stay aligned. Functions copy whole structs, so there is room for padding on either side.
    constexpr auto kMargin = static_cast<std::ptrdiff_t>(Scratch::kAlignment);
    const std::ptrdiff_t low = (std::min(element->lowest(), element->highest() - element->extent()) +
                                std::min<std::ptrdiff_t>(last, 0) - kMargin) &
                               -kMargin;
    const std::ptrdiff_t high = std::max(element->highest(), element->lowest() + element->extent()) +
                                std::max<std::ptrdiff_t>(last, 0) + kMargin;
    const std::size_t span = Scratch::aligned(high - low);
    std::byte* memory = spare.reserve(2 * span);
    std::byte* in = displaced(memory, -low);
    std::byte* inout = displaced(memory + span, -low);
    element->unpack(in, 0, left, bytes);
    element->unpack(inout, 0, right, bytes);
    function(in, inout, count);
    element->pack(inout, 0, out, bytes);
  }
};

std::optional<Reduction> Reduction::predefined(Operator op, Scalar scalar, bool exact) {
  Reduction reduction;
  reduction.kernel_ = find_kernel(op, scalar);
  if (reduction.kernel_ == nullptr) return std::nullopt;
  reduction.op_ = op;
  reduction.scalar_ = scalar;
  reduction.grain_ = size_of(scalar);
  reduction.streams_ = std::has_single_bit(reduction.grain_) && reduction.grain_ <= 64;
  const bool is_floating = scalar >= Scalar::kFloat && scalar <= Scalar::kComplexQuad;
  if (is_floating && op == Operator::kSum && exact) {
    reduction.order_ = Order::kExact;
    reduction.exact_kernel_ = find_exact_kernel(scalar);
  } else if (is_floating && (op == Operator::kSum || op == Operator::kProduct)) {
    reduction.order_ = Order::kTree;
  }
  return reduction;
}

Reduction Reduction::user(Function function, LayoutRef element, bool commutes) {
  Reduction reduction;
  reduction.user_ = std::make_shared<const User>(User{std::move(function), std::move(element)});
  reduction.order_ = commutes ? Order::kTree : Order::kRank;
  return reduction;
}

void Reduction::apply(const std::byte* left, const std::byte* right, std::byte* out, std::size_t bytes,
                      Scratch& spare) const {
  if (streams_) return apply_to_piece(left, right, out, bytes);
  if (!user_) return kernel_(left, right, out, bytes / grain_);
  if (user_->takes_packed()) return user_->apply_packed(left, right, out, bytes, spare);
  user_->apply_unpacked(left, right, out, bytes, spare);
}

void Reduction::sum_exactly(const std::byte* first, std::size_t arrays, std::byte* out, std::size_t bytes,
                            Scratch& spare) const {
  auto* inputs = reinterpret_cast<const void**>(spare.reserve(arrays * sizeof(const void*)));
  for (std::size_t i = 0; i < arrays; ++i) inputs[i] = first + i * bytes;
  exact_kernel_({inputs, arrays}, out, bytes / grain_);
}

}  // namespace fairlead::collective
