#pragma once

#include <list>
#include <vector>

#include "fairlead/transport.h"
#include "gpu_pins.h"
#include "handles.h"
#include "page_watcher.h"

namespace fairlead::verbs {

/// Registers the program's buffers, and keeps registrations for reuse while their pages are sure to be the same.
class Registry {
 public:
  static constexpr std::size_t kMostIdle = 256;
  static constexpr std::size_t kMostIdleBytes = 1 << 30;

 private:
  struct Entry {
    Registry* registry;
    Region region;
    Span span;
    int access;
    bool reusable;
    std::uint64_t gpu_allocation = 0;  ///< Only of GPU memory that is reusable.
    int users = 1;
  };
  struct Release {
    void operator()(Entry* entry) const { entry->registry->release(*entry); }
  };

 public:
  /// Its `region` stays registered for as long as it is held.
  using Lease = std::unique_ptr<Entry, Release>;

  Registry(ibv_pd& domain, std::size_t pinnable_bytes, const GpuPins& gpu_pins);

  /// Null, with errno set, if the memory cannot be pinned.
  Lease lease(const void* data, std::size_t bytes, fairlead_memory_kind kind, int access);
  /// Lets go of memory that the program has given up. Cheap if there are none.
  void tidy();
  /// No present registration is used again. Returns whether that unpinned anything.
  bool flush();

 private:
  Lease lease_on_gpu(Span exact, int access);
  Lease reuse(Span span, int access, std::uint64_t gpu_allocation);
  void forget_freed_gpu_memory();
  bool is_up_to_date();
  bool watch(Span pages);
  void take_changes();
  bool forget(Span span);
  Region pin(Span span, int access);
  Region pin_on_gpu(Span span, int access);
  void release(Entry& entry);

  ibv_pd& domain_;
  const GpuPins& gpu_pins_;
  const std::size_t most_idle_bytes_;
  const bool survives_fork_;
  const bool hides_needlessly_;
  PageWatcher* watcher_ = nullptr;
  std::uint64_t changes_seen_ = 0;
  std::vector<Mappings> known_;  ///< Saves reading /proc for every new buffer.
  std::list<Entry> entries_;     ///< The last used comes first.
};

}  // namespace fairlead::verbs
