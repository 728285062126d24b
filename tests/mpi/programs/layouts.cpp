// Compares decoded layouts with the host's own MPI_Pack and MPI_Unpack. Runs on one rank.

#include "host/layouts.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "support/dice.h"

namespace fairlead::test {
namespace {

using Bytes = std::vector<std::byte>;
using Ints = std::vector<int>;

void require(bool holds, const char* claim) {
  if (!holds) throw Error("it is not true that ", claim);
}

/// MPICH's MPI_Pack may crash on empty parts or extents that are not positive.
constexpr bool kIsMpich = host::kAbi == std::string_view("mpich");

/// The header cannot tell, as one serves every host of an ABI.
bool host_is(std::string_view name) { return host::library_version().starts_with(name); }

std::vector<MPI_Datatype> predefined_types() {
  std::vector<MPI_Datatype> types{MPI_BYTE,      MPI_CHAR,      MPI_SHORT,     MPI_INT,        MPI_DOUBLE,
                                  MPI_WCHAR,     MPI_C_BOOL,    MPI_AINT,      MPI_PACKED,     MPI_2INT,
                                  MPI_SHORT_INT, MPI_LONG_INT,  MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_INTEGER,
                                  MPI_LOGICAL,   MPI_CHARACTER, MPI_2REAL,     MPI_2INTEGER,   MPI_2DOUBLE_PRECISION};
  if (host_is("Open MPI v4.")) {  // The others' MPI_Pack drops the padding of a long double.
    types.insert(types.end(), {MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX, MPI_LONG_DOUBLE_INT});
  }
  MPI_Type_create_f90_real(10, MPI_UNDEFINED, &types.emplace_back());
  if (!host_is("Open MPI v5.")) {  // Its MPI_Pack misplaces complex numbers if a stride is no multiple of their size.
    types.push_back(MPI_DOUBLE_COMPLEX);
    MPI_Type_create_f90_complex(5, MPI_UNDEFINED, &types.emplace_back());
  }
  MPI_Type_create_f90_integer(4, &types.emplace_back());
  return types;
}

/// Makes random datatypes, and frees them when it ends.
class Generator {
 public:
  explicit Generator(Dice& dice) : dice_(dice) {}
  ~Generator() {
    for (MPI_Datatype& type : made_) MPI_Type_free(&type);
  }
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;

  MPI_Datatype any(int depth) {
    static const std::vector<MPI_Datatype> predefined = predefined_types();
    if (depth == 0) return dice_.pick(predefined);
    MPI_Datatype type = MPI_DATATYPE_NULL;
    derive(any(depth - 1), depth - 1, &type);
    made_.push_back(type);
    return type;
  }

 private:
  int between(int least, int most) { return least + static_cast<int>(dice_.up_to(most - least)); }
  int few() { return !kIsMpich && dice_.percent(5) ? 0 : between(1, 4); }
  int order() { return dice_.percent(50) ? MPI_ORDER_C : MPI_ORDER_FORTRAN; }

  void derive(MPI_Datatype old, int depth, MPI_Datatype* type) {
    MPI_Aint lower_bound = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(old, &lower_bound, &extent);
    const int count = few();
    const int length = few();
    Ints lengths(count + 1);
    Ints indices(count + 1);
    std::vector<MPI_Aint> addresses(count + 1);
    for (int i = 0; i <= count; ++i) {
      lengths[i] = few();
      indices[i] = between(-8, 12);
      addresses[i] = 2 * between(-100, 200);  // Open MPI takes a stride or extent of -1 byte to mean "the default".
    }
    switch (dice_.below(12)) {
      case 0:
        MPI_Type_dup(old, type);
        break;
      case 1:
        MPI_Type_contiguous(count, old, type);
        break;
      case 2:
        MPI_Type_vector(count, length, indices[0] == -1 && extent == 1 ? 5 : indices[0], old, type);
        break;
      case 3:
        MPI_Type_create_hvector(count, length, addresses[0], old, type);
        break;
      case 4:
        MPI_Type_indexed(count, lengths.data(), indices.data(), old, type);
        break;
      case 5:
        MPI_Type_create_hindexed(count, lengths.data(), addresses.data(), old, type);
        break;
      case 6:
        MPI_Type_create_indexed_block(count, length, indices.data(), old, type);
        break;
      case 7:
        MPI_Type_create_hindexed_block(count, length, addresses.data(), old, type);
        break;
      case 8:
        MPI_Type_create_resized(old, indices[0], kIsMpich ? 2 + std::abs(addresses[0]) : addresses[0], type);
        break;
      case 9:
        subarray(old, type);
        break;
      case 10:
        darray(old, type);
        break;
      default: {
        std::vector<MPI_Datatype> fields{old};
        for (int i = 1; i < count; ++i) fields.push_back(any(between(0, depth)));
        MPI_Type_create_struct(count, lengths.data(), addresses.data(), fields.data(), type);
      }
    }
  }

  void subarray(MPI_Datatype old, MPI_Datatype* type) {
    const int dimensions = between(1, 3);
    Ints sizes;
    Ints lengths;
    Ints starts;
    for (int i = 0; i < dimensions; ++i) {
      sizes.push_back(between(1, 4));
      lengths.push_back(between(1, sizes[i]));
      starts.push_back(between(0, sizes[i] - lengths[i]));
    }
    MPI_Type_create_subarray(dimensions, sizes.data(), lengths.data(), starts.data(), order(), old, type);
  }

  void darray(MPI_Datatype old, MPI_Datatype* type) {
    int size = 0;
    MPI_Type_size(old, &size);
    if (size == 0) old = MPI_INT;  // Open MPI refuses to distribute an empty type.
    static constexpr std::array<int, 3> kWays{MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE};
    const int dimensions = between(1, 3);
    int processes = 1;
    Ints sizes;
    Ints ways;
    Ints blocks;
    Ints grid;
    for (int i = 0; i < dimensions; ++i) {
      sizes.push_back(between(1, 12 / dimensions));
      ways.push_back(dice_.pick(kWays));
      grid.push_back(ways[i] == MPI_DISTRIBUTE_NONE ? 1 : between(1, 3));
      const int least = ways[i] == MPI_DISTRIBUTE_BLOCK ? (sizes[i] + grid[i] - 1) / grid[i] : 1;
      blocks.push_back(dice_.percent(40) ? MPI_DISTRIBUTE_DFLT_DARG : between(least, least + 2));
      processes *= grid[i];
    }
    const int rank = between(0, processes - 1);
    MPI_Type_create_darray(processes, rank, dimensions, sizes.data(), ways.data(), blocks.data(), grid.data(), order(),
                           old, type);
  }

  Dice& dice_;
  std::vector<MPI_Datatype> made_;
};

/// Returns false, having only decoded it, if the type is empty or too large to try.
bool compare_with_host(MPI_Datatype type, int count, Dice& dice) {
  const LayoutRef layout = host::decode_layout(type);
  MPI_Aint lower_bound = 0;
  MPI_Aint extent = 0;
  MPI_Type_get_extent(type, &lower_bound, &extent);
  require(layout->extent() == extent, "the extents are equal");
  const MPI_Aint last = (count - 1) * extent;
  const MPI_Aint lowest = layout->lowest() + std::min<MPI_Aint>(last, 0);
  const MPI_Aint span = layout->highest() + std::max<MPI_Aint>(last, 0) - lowest;
  const std::size_t bytes = count * layout->size();
  if (bytes == 0 || bytes > 100'000 || span > 100'000) return false;

  MPI_Type_commit(&type);
  Bytes source(span);
  for (std::byte& byte : source) byte = static_cast<std::byte>(dice.next());
  Bytes host_packed(bytes);
  Bytes host_memory(span);
  int position = 0;
  MPI_Pack(displaced(source.data(), -lowest), count, type, host_packed.data(), static_cast<int>(bytes), &position,
           MPI_COMM_SELF);
  position = 0;
  MPI_Unpack(host_packed.data(), static_cast<int>(bytes), &position, displaced(host_memory.data(), -lowest), count,
             type, MPI_COMM_SELF);

  Bytes packed(bytes);
  Bytes memory(span);
  for (std::size_t offset = 0; offset < bytes;) {
    const std::size_t fragment = 1 + dice.below(bytes - offset);
    layout->pack(displaced(source.data(), -lowest), offset, &packed[offset], fragment);
    layout->unpack(displaced(memory.data(), -lowest), offset, &host_packed[offset], fragment);
    offset += fragment;
  }
  require(packed == host_packed, "the packed bytes are equal");
  require(memory == host_memory, "the unpacked bytes are equal");
  return true;
}

void random_types_pack_as_the_hosts_do() {
  constexpr int kSeeds = 10000;
  int compared = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    Dice dice(seed);
    Generator generator(dice);
    MPI_Datatype type = generator.any(seed % 5);
    try {
      compared += compare_with_host(type, 1 + static_cast<int>(dice.below(4)), dice) ? 1 : 0;
    } catch (const Error& error) {
      throw Error("seed ", seed, ": ", error.what());
    }
  }
  require(compared > kSeeds / 2, "most types were compared");
}

int handles_held = 0;
int calls_before_failure = 0;

int get_contents_or_fail(MPI_Datatype type, int integers, int addresses, int types, int* integer, MPI_Aint* address,
                         MPI_Datatype* part) {
  if (calls_before_failure-- == 0) return MPI_ERR_INTERN;
  const int result = PMPI_Type_get_contents(type, integers, addresses, types, integer, address, part);
  static const std::vector<MPI_Datatype> predefined = predefined_types();
  for (int i = 0; i < types; ++i) handles_held += std::ranges::count(predefined, part[i]) == 0 ? 1 : 0;
  return result;
}

void every_handle_is_freed_even_if_the_host_fails() {
  const host::Api original = host::api;
  host::api.Type_get_contents = get_contents_or_fail;
  host::api.Type_free = [](MPI_Datatype* type) {
    --handles_held;
    return PMPI_Type_free(type);
  };
  for (int seed = 0; seed < 500; ++seed) {
    Dice dice(seed);
    Generator generator(dice);
    MPI_Datatype type = generator.any(4);
    calls_before_failure = seed % 8;
    bool threw = false;
    try {
      host::decode_layout(type);
    } catch (const Error&) {
      threw = true;
    }
    require(threw == (calls_before_failure < 0), "decoding throws just when the host fails");
    require(handles_held == 0, "each derived handle was freed once");
  }
  host::api = original;
}

void a_struct_nests_thousands_deep() {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_dup(MPI_INT, &type);
  for (MPI_Aint level = 1; level < 2000; ++level) {
    const std::array lengths{1, 1};
    const std::array<MPI_Aint, 2> addresses{0, 8 * level};
    std::array<MPI_Datatype, 2> fields{type, MPI_INT};
    MPI_Type_create_struct(2, lengths.data(), addresses.data(), fields.data(), &type);
    MPI_Type_free(fields.data());
  }
  Dice dice(1);
  require(compare_with_host(type, 2, dice), "the deep struct was compared");
  MPI_Type_free(&type);
}

void a_size_passes_four_gib() {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(1 << 30, 1, 3, MPI_DOUBLE, &type);
  const LayoutRef layout = host::decode_layout(type);
  MPI_Type_free(&type);
  require(layout->size() == std::size_t{8} << 30, "the size is 8 GiB");
  require(layout->highest() == (std::ptrdiff_t{24} << 30) - 16, "the last block ends just before 24 GiB");
}

void markers_set_the_extent() {
#if defined(MPICH) || (defined(OMPI_ENABLE_MPI1_COMPAT) && OMPI_ENABLE_MPI1_COMPAT)
  const std::array lengths{1, 1, 1};
  const std::array<MPI_Aint, 3> addresses{-4, 0, 20};
  const std::array<MPI_Datatype, 3> fields{MPI_LB, MPI_INT, MPI_UB};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(3, lengths.data(), addresses.data(), fields.data(), &type);
  Dice dice(1);
  require(host::decode_layout(type)->extent() == 24, "the markers are 24 bytes apart");
  require(compare_with_host(type, 3, dice), "the struct with markers was compared");
  MPI_Type_free(&type);
#else
  std::puts("skipped MPI_LB and MPI_UB: this MPI was built without them");
#endif
}

}  // namespace
}  // namespace fairlead::test

int main(int argc, char** argv) {
  using namespace fairlead::test;
  MPI_Init(&argc, &argv);
  int status = 0;
  try {
    fairlead::host::bind();
    random_types_pack_as_the_hosts_do();
    every_handle_is_freed_even_if_the_host_fails();
    a_struct_nests_thousands_deep();
    a_size_passes_four_gib();
    markers_set_the_extent();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = 1;
  }
  MPI_Finalize();
  return status;
}
