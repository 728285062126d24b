#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace fairlead::bench {

/// The few calls of the CUDA driver that buffers need. It is loaded at run time, and needs no toolkit to build.
class Gpu {
 public:
  /// Ranks of a node take its GPUs in turn. This and the other calls throw Error.
  explicit Gpu(int rank_on_node);

  std::string name() const;
  std::shared_ptr<double> allocate(std::size_t count) const;
  void upload(double* to, const double* from, std::size_t count) const;
  void download(double* to, const double* from, std::size_t count) const;

 private:
  template <typename... Arguments>
  int try_call(const char* function, Arguments... arguments) const;
  template <typename... Arguments>
  void call(const char* function, Arguments... arguments) const;

  void* driver_;
  int device_ = 0;
};

/// Some of a buffer's doubles. If strided, they come in blocks with gaps as long.
struct Extent {
  static constexpr std::size_t kBlock = 8;

  std::size_t first = 0;
  std::size_t count = 0;
  bool strided = false;

  std::size_t span() const { return strided ? 2 * count : count; }
};

/// Doubles to send or receive, in host memory or on a GPU that outlives them.
class Memory {
 public:
  Memory(std::size_t count, const Gpu* gpu);

  std::size_t size() const { return host_.size(); }
  bool is_on_gpu() const { return gpu_ != nullptr; }
  double* at(std::size_t index) { return (gpu_ != nullptr ? device_.get() : host_.data()) + index; }

  void fill(const Extent& extent, double value);
  /// Throws Error if the extent holds anything else.
  void expect(const Extent& extent, double value);

 private:
  const Gpu* gpu_;
  std::vector<double> host_;
  std::shared_ptr<double> device_;
};

}  // namespace fairlead::bench
