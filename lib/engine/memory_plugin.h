#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "datatype/buffer.h"
#include "datatype/flat_layout.h"
#include "datatype/reduction.h"
#include "fairlead/memory.h"

namespace fairlead {

inline bool is_on_gpu(const Buffer& buffer) { return buffer.memory == FAIRLEAD_MEMORY_GPU; }

/// Owns contiguous memory that a MemoryPlugin gave, and must not outlive that. It may be empty.
class Lease {
 public:
  Lease() = default;

  explicit operator bool() const { return memory_ != nullptr; }
  std::byte* data() const { return memory_.get(); }
  Buffer buffer() const { return {data(), memory_ ? bytes_ : 0, nullptr, 0, kind_}; }

 private:
  friend class MemoryPlugin;

  struct Release {
    void (*free)(fairlead_memory_state*, void*);
    fairlead_memory_state* state;

    void operator()(std::byte* memory) const { free(state, memory); }
  };

  Lease(void* memory, std::size_t bytes, fairlead_memory_kind kind, Release release)
      : memory_(static_cast<std::byte*>(memory), release), bytes_(bytes), kind_(kind) {}

  std::unique_ptr<std::byte, Release> memory_;
  std::size_t bytes_ = 0;
  fairlead_memory_kind kind_ = FAIRLEAD_MEMORY_HOST;
};

/// An open memory plugin, in terms of Buffers. A failure of its work ends the job.
class MemoryPlugin {
 public:
  /// Counts pieces of work that the plugin has not yet reported.
  class Waiter {
   public:
    bool is_waiting() const { return pieces_ != 0; }

   protected:
    ~Waiter() = default;

   private:
    friend class MemoryPlugin;
    /// The last piece has ended. Runs from `poll`.
    virtual void wake() = 0;

    std::size_t pieces_ = 0;
  };

  /// With no `table`, or one that will not open, all memory counts as the host's.
  explicit MemoryPlugin(const fairlead_memory* table);
  MemoryPlugin(const MemoryPlugin&) = delete;
  MemoryPlugin& operator=(const MemoryPlugin&) = delete;
  ~MemoryPlugin();

  bool is_open() const { return state_ != nullptr; }

  void classify(Buffer& buffer) const {
    if (state_ != nullptr && buffer.bytes != 0) buffer.memory = table_->classify(state_, first_byte(buffer));
  }

  bool is_out_of_reach(const Buffer& buffer) const {
    return is_on_gpu(buffer) &&
           (table_->is_shared_with_cpu == nullptr || table_->is_shared_with_cpu(state_, first_byte(buffer)) == 0);
  }

  /// Empty if the plugin cannot tell.
  fairlead_gpu_info locate(const Buffer& on_gpu) const;
  /// For transports, and only where the table has these calls.
  std::uint64_t find_allocation(const void* address, const void** base, std::size_t* bytes) const {
    return table_->find_allocation(state_, address, base, bytes);
  }
  int export_dma_buf(const void* data, std::size_t bytes) const { return table_->export_dma_buf(state_, data, bytes); }

  static std::byte* first_byte(const Buffer& buffer) {
    return displaced(buffer.base, buffer.layout == nullptr ? 0 : buffer.layout->first_offset());
  }

  /// Host memory that copies are fast with; or ordinary memory, if the plugin has no more of that.
  Lease staging(std::size_t bytes);
  /// Memory on the GPU that holds `near`. Empty if there is none left.
  Lease scratch(const Buffer& near, std::size_t bytes);

  /// Starts to copy `from.bytes`. At most one side has a layout, and if that side is the host's, so is the other.
  void copy(const Buffer& to, const Buffer& from, Waiter& waiter);
  /// The same, but declines what would take a copy for each run of a layout.
  bool try_copy(const Buffer& to, const Buffer& from, Waiter& waiter);

  bool can_reduce(Operator op, Scalar scalar) const;
  bool try_reduce(Operator op, Scalar scalar, const Buffer& left, const Buffer& right, const Buffer& out,
                  Waiter& waiter);

  bool is_busy() const { return pieces_ != 0; }
  int poll();

 private:
  static constexpr std::size_t kKeptLayouts = 32;

  bool count(bool started, Waiter& waiter);
  fairlead_layout flatten(const Layout& layout);

  const fairlead_memory* table_;
  fairlead_memory_state* state_ = nullptr;
  std::size_t pieces_ = 0;
  std::list<FlatLayout> layouts_;  // The last used comes first.
  std::vector<Waiter*> woken_;
};

}  // namespace fairlead
