// Packing, reductions and exact sums.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>
#include <vector>

#include "datatype/exact_sum.h"
#include "datatype/layout.h"
#include "datatype/list_builder.h"
#include "datatype/reduction.h"

namespace fairlead {
namespace {

constexpr std::size_t kPayloadBytes = 256 << 10;
constexpr std::size_t kFragmentBytes = 16 << 10;

void count_bytes(benchmark::State& state, std::size_t bytes) {
  state.SetBytesProcessed(static_cast<std::int64_t>(state.iterations() * bytes));
}

/// Packs and unpacks about kPayloadBytes, a fragment at a time.
void copy_fragments(benchmark::State& state, const Layout& element) {
  const Layout layout = Layout::repeat(std::max<std::size_t>(1, kPayloadBytes / element.size()), element);
  std::vector<std::byte> memory(layout.highest());
  std::vector<std::byte> fragment(kFragmentBytes);
  for ([[maybe_unused]] auto _ : state) {
    for (std::size_t offset = 0; offset < layout.size(); offset += kFragmentBytes) {
      const std::size_t bytes = std::min(kFragmentBytes, layout.size() - offset);
      layout.pack(memory.data(), offset, fragment.data(), bytes);
      layout.unpack(memory.data(), offset, fragment.data(), bytes);
    }
  }
  count_bytes(state, 2 * layout.size());
}

void copy_vector(benchmark::State& state) {
  copy_fragments(state, Layout::bytes(state.range(0)).resized(2 * state.range(0)));
}
BENCHMARK(copy_vector)->ArgName("block")->Arg(1)->Arg(4)->Arg(8)->Arg(12)->Arg(24)->Arg(100)->Arg(1024);

void copy_indexed(benchmark::State& state) {
  std::minstd_rand random(1);
  ListBuilder list(4096);
  std::ptrdiff_t at = 0;
  for (int block = 0; block < 4096; ++block) {
    const auto length = static_cast<std::ptrdiff_t>(1 + random() % state.range(0));
    list.add(8 * at, length, Layout::bytes(8));
    at += length + static_cast<std::ptrdiff_t>(random() % 4);
  }
  copy_fragments(state, std::move(list).finish().resized(8 * at));
}
BENCHMARK(copy_indexed)->ArgName("most_doubles")->Arg(1)->Arg(8);

void copy_structs(benchmark::State& state) {
  ListBuilder list(3);
  list.add(0, 1, Layout::bytes(4));
  list.add(8, 3, Layout::bytes(8));
  list.add(40, 1, Layout::bytes(1));
  copy_fragments(state, std::move(list).finish().resized(48));
}
BENCHMARK(copy_structs);

void build_vector(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(Layout::vector(32, 4, 800, Layout::bytes(8)).resized(24832).share());
  }
}
BENCHMARK(build_vector);

/// Of both signs, with exponents from a range that wide.
std::vector<double> doubles(std::size_t count, std::int64_t exponents, unsigned seed = 1) {
  std::mt19937_64 random(seed);
  std::vector<double> values(count);
  for (double& value : values) {
    const auto exponent = static_cast<int>(static_cast<std::int64_t>(random() % exponents) - exponents / 2);
    value = std::ldexp(std::uniform_real_distribution(1.0, 2.0)(random), exponent);
    if (exponents > 1 && random() % 2 == 0) value = -value;
  }
  return values;
}

void reduce_doubles(benchmark::State& state, Operator op) {
  const auto set = static_cast<InstructionSet>(state.range(0));
  if (set > best_instruction_set()) return state.SkipWithError("this processor lacks the instructions");
  const std::vector<double> left = doubles(1024, 20, 1);
  const std::vector<double> right = doubles(1024, 20, 2);
  std::vector<double> out(1024);
  const Kernel kernel = find_kernel(op, Scalar::kDouble, set);
  for ([[maybe_unused]] auto _ : state) kernel(left.data(), right.data(), out.data(), out.size());
  count_bytes(state, 8 * out.size());
}
BENCHMARK_CAPTURE(reduce_doubles, sum, Operator::kSum)->ArgName("set")->DenseRange(0, 2);
BENCHMARK_CAPTURE(reduce_doubles, max, Operator::kMax)->ArgName("set")->DenseRange(0, 2);

void sum_plainly(benchmark::State& state) {
  const std::vector<double> values = doubles(1'000'000, 20);
  for ([[maybe_unused]] auto _ : state) {
    double sum = 0;
    for (const double value : values) sum += value;
    const double result = sum;
    benchmark::DoNotOptimize(result);
  }
}
BENCHMARK(sum_plainly);

void sum_exactly(benchmark::State& state) {
  const std::vector<double> values = doubles(state.range(0), state.range(1));
  for ([[maybe_unused]] auto _ : state) {
    ExactSum sum;
    sum.add(values);
    benchmark::DoNotOptimize(sum.rounded());
  }
}
BENCHMARK(sum_exactly)->ArgNames({"count", "exponents"})->ArgsProduct({{2000, 4000, 1'000'000}, {1, 4, 60, 2000}});

void sum_arrays_exactly(benchmark::State& state) {
  std::vector<double> out(1024);
  const std::vector<double> values = doubles(out.size() * state.range(0), state.range(1));
  std::vector<const void*> inputs;
  for (std::size_t at = 0; at < values.size(); at += out.size()) inputs.push_back(&values[at]);
  const ExactKernel kernel = find_exact_kernel(Scalar::kDouble);
  for ([[maybe_unused]] auto _ : state) kernel(inputs, out.data(), out.size());
  count_bytes(state, 8 * values.size());
}
BENCHMARK(sum_arrays_exactly)->ArgNames({"arrays", "exponents"})->ArgsProduct({{2, 8}, {20, 2000}});

}  // namespace
}  // namespace fairlead

BENCHMARK_MAIN();
