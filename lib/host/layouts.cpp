#include "host/layouts.h"

#include <algorithm>
#include <forward_list>
#include <optional>
#include <utility>

#include "base/error.h"
#include "datatype/array_layouts.h"
#include "datatype/checked.h"
#include "datatype/list_builder.h"
#include "host/recipe.h"

namespace fairlead::host {
namespace {

void require(int result, const char* function) {
  if (result != MPI_SUCCESS) throw Error("cannot decode a datatype: the host's ", function, " gave error ", result);
}

std::size_t to_size(MPI_Count value) {
  if (value < 0) throw Error("cannot decode a datatype: it has a size or count of ", value);
  return static_cast<std::size_t>(value);
}

std::size_t size_of(MPI_Datatype type) {
  MPI_Count size = 0;
  require(api.Type_size_x(type, &size), "MPI_Type_size_x");
  return to_size(size);
}

std::ptrdiff_t extent_of(MPI_Datatype type) {
  MPI_Count lower_bound = 0;
  MPI_Count extent = 0;
  require(api.Type_get_extent_x(type, &lower_bound, &extent), "MPI_Type_get_extent_x");
  return extent;
}

TypeEnvelope envelope_of(MPI_Datatype type) {
  TypeEnvelope envelope;
  require(envelope.read(type), "MPI_Type_get_envelope");
  return envelope;
}

/// MPI-1's Fortran constructors have combiners of their own, with the same contents.
int modern_combiner(int combiner) {
#if defined(MPICH) || (defined(OMPI_ENABLE_MPI1_COMPAT) && OMPI_ENABLE_MPI1_COMPAT)
  if (combiner == MPI_COMBINER_HVECTOR_INTEGER) return MPI_COMBINER_HVECTOR;
  if (combiner == MPI_COMBINER_HINDEXED_INTEGER) return MPI_COMBINER_HINDEXED;
  if (combiner == MPI_COMBINER_STRUCT_INTEGER) return MPI_COMBINER_STRUCT;
#endif
  return combiner;
}

/// MPI_LB and MPI_UB are empty; what they do to a struct shows in the extent that the host gives it.
Layout predefined_layout(MPI_Datatype type) {
  const std::size_t size = size_of(type);
  const std::ptrdiff_t extent = extent_of(type);
  if (size == 0 || std::cmp_equal(size, extent)) return Layout::bytes(size);
  if (type == MPI_DOUBLE_INT || type == MPI_LONG_INT || type == MPI_LONG_DOUBLE_INT) {
    return Layout::bytes(size).resized(extent);
  }
  if (type != MPI_SHORT_INT) {
    throw Error("cannot decode a predefined datatype of ", size, " bytes in an extent of ", extent);
  }
  ListBuilder pair(2);
  pair.add(0, 1, Layout::bytes(sizeof(short)));
  pair.add(alignof(int), 1, Layout::bytes(sizeof(int)));
  return std::move(pair).finish().resized(extent);
}

/// A derived type that is being decoded: it is given the layouts of its parts one by one. It owns their handles.
class Derived : TypeContents {
 public:
  Derived(MPI_Datatype type, const TypeEnvelope& envelope)
      : combiner_(modern_combiner(envelope.combiner)), extent_(extent_of(type)) {
    if (combiner_ == MPI_COMBINER_STRUCT) fields_.emplace(envelope.types);
    require(read(type, envelope), "MPI_Type_get_contents");
  }

  ~Derived() {
    for (; !is_complete(); ++next_) {
      TypeEnvelope envelope;
      if (next_part() == MPI_DATATYPE_NULL || envelope.read(next_part()) != MPI_SUCCESS) continue;
      if (!envelope.is_predefined()) free_next_part();
    }
  }

  Derived(const Derived&) = delete;
  Derived& operator=(const Derived&) = delete;

  bool is_complete() const { return next_ == parts.size(); }
  MPI_Datatype next_part() const { return parts[next_]; }
  void free_next_part() { api.Type_free(&parts[next_]); }

  void accept(const Layout& part) {
    if (fields_) {
      fields_->add(addresses[next_], count(1 + next_), part);
    } else {
      layout_ = built_from(part);
    }
    ++next_;
  }

  Layout finish() { return fields_ ? std::move(*fields_).finish().resized(extent_) : layout_.resized(extent_); }

 private:
  std::size_t count(std::size_t index) const { return to_size(integers[index]); }

  Layout built_from(const Layout& part) const {
    const auto in_bytes = [&](std::size_t index) { return checked::product(integers[index], part.extent()); };
    const auto address = [&](std::size_t block) { return addresses[block]; };
    const auto own_length = [&](std::size_t block) { return count(1 + block); };
    const auto same_length = [&](std::size_t) { return count(1); };
    switch (combiner_) {
      case MPI_COMBINER_DUP:
      case MPI_COMBINER_RESIZED:
        return part;
      case MPI_COMBINER_CONTIGUOUS:
        return Layout::repeat(count(0), part);
      case MPI_COMBINER_VECTOR:
        return Layout::vector(count(0), count(1), count(0) > 1 ? in_bytes(2) : 0, part);
      case MPI_COMBINER_HVECTOR:
        return Layout::vector(count(0), count(1), addresses[0], part);
      case MPI_COMBINER_INDEXED:
        return indexed(part, own_length, [&](std::size_t block) { return in_bytes(1 + count(0) + block); });
      case MPI_COMBINER_HINDEXED:
        return indexed(part, own_length, address);
      case MPI_COMBINER_INDEXED_BLOCK:
        return indexed(part, same_length, [&](std::size_t block) { return in_bytes(2 + block); });
      case MPI_COMBINER_HINDEXED_BLOCK:
        return indexed(part, same_length, address);
      case MPI_COMBINER_SUBARRAY:
        return subarray(part);
      case MPI_COMBINER_DARRAY:
        return darray(part);
      default:
        throw Error("cannot decode a datatype whose combiner is ", combiner_);
    }
  }

  Layout indexed(const Layout& part, auto length, auto displacement) const {
    const std::size_t blocks = count(0);
    ListBuilder list(blocks);
    for (std::size_t block = 0; block < blocks; ++block) list.add(displacement(block), length(block), part);
    return std::move(list).finish();
  }

  // The integers are: dimensions, sizes[], subsizes[], starts[], order.
  Layout subarray(Layout layout) const {
    const std::size_t dimensions = count(0);
    if (dimensions == 0) return {};
    const bool c_order = integers[1 + 3 * dimensions] == MPI_ORDER_C;
    for (std::size_t step = 0; step < dimensions; ++step) {
      const std::size_t at = 1 + (c_order ? dimensions - 1 - step : step);
      layout = subarray_dimension(count(at), count(at + 2 * dimensions), count(at + dimensions), layout);
    }
    return layout;
  }

  // The integers are: processes, rank, dimensions, sizes[], distributions[], arguments[], grid[], order.
  Layout darray(Layout layout) const {
    const std::size_t dimensions = count(2);
    if (dimensions == 0) return {};
    const bool c_order = integers[3 + 4 * dimensions] == MPI_ORDER_C;
    const auto grid = [&](std::size_t dimension) {
      return std::max<std::size_t>(1, count(3 + 3 * dimensions + dimension));
    };
    for (std::size_t step = 0; step < dimensions; ++step) {
      const std::size_t dimension = c_order ? dimensions - 1 - step : step;
      const std::size_t size = count(3 + dimension);
      const Count distribution = integers[3 + dimensions + dimension];
      const Count argument = integers[3 + 2 * dimensions + dimension];
      // An undistributed dimension should have one process. Given more, Open MPI splits it in C order only.
      const std::size_t owners = distribution == MPI_DISTRIBUTE_NONE && !c_order ? 1 : grid(dimension);
      std::size_t rank = count(1);  // The grid is row-major in either order.
      for (std::size_t later = dimension + 1; later < dimensions; ++later) rank /= grid(later);
      layout =
          cyclic_dimension(size, block_length(distribution, argument, size, owners), rank % owners, owners, layout);
    }
    return layout;
  }

  static std::size_t block_length(Count distribution, Count argument, std::size_t size, std::size_t owners) {
    if (distribution != MPI_DISTRIBUTE_NONE && argument != MPI_DISTRIBUTE_DFLT_DARG) return to_size(argument);
    return distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : std::max<std::size_t>(1, (size + owners - 1) / owners);
  }

  int combiner_;
  std::ptrdiff_t extent_;
  std::size_t next_ = 0;
  std::optional<ListBuilder> fields_;
  Layout layout_;
};

// A loop, so that no depth of nesting can overflow the stack.
Layout derived_layout(MPI_Datatype type, const TypeEnvelope& envelope) {
  Derived outermost(type, envelope);
  std::forward_list<Derived> nested;
  const auto innermost = [&]() -> Derived& { return nested.empty() ? outermost : nested.front(); };
  while (!outermost.is_complete()) {
    Derived& current = innermost();
    if (current.is_complete()) {
      const Layout layout = current.finish();
      nested.pop_front();
      innermost().accept(layout);
    } else if (const TypeEnvelope part = envelope_of(current.next_part()); part.is_predefined()) {
      current.accept(predefined_layout(current.next_part()));
    } else {
      nested.emplace_front(current.next_part(), part);
      current.free_next_part();  // At once: in Open MPI it is a full copy.
    }
  }
  return outermost.finish();
}

}  // namespace

LayoutRef decode_layout(MPI_Datatype type) {
  const TypeEnvelope envelope = envelope_of(type);
  if (envelope.is_predefined()) return predefined_layout(type).share();
  const Layout layout = derived_layout(type, envelope);
  if (const std::size_t size = size_of(type); size != layout.size()) {
    throw Error("cannot decode a datatype: its contents make ", layout.size(), " bytes, but the host says ", size);
  }
  return layout.share();
}

}  // namespace fairlead::host
