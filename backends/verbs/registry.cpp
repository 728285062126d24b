#include "registry.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace fairlead::verbs {
namespace {

constexpr Span kEverything{0, UINTPTR_MAX};
constexpr std::size_t kMostKnownMappings = 256;

Span pages_of(Span span) {
  static const std::uintptr_t kMask = sysconf(_SC_PAGESIZE) - 1;
  return {span.begin & ~kMask, (span.end + kMask) & ~kMask};
}

// Once anyone has called ibv_fork_init, as UCX does, older releases of libibverbs keep registered pages from children,
// even where there is no need. They will not tell, but the mark splits a mapping.
bool registering_hides_pages(ibv_pd& domain) {
  const std::size_t page = sysconf(_SC_PAGESIZE);
  void* memory = mmap(nullptr, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return true;
  std::byte* first = static_cast<std::byte*>(memory) + page;
  const Span middle{reinterpret_cast<std::uintptr_t>(first), reinterpret_cast<std::uintptr_t>(first) + page};
  Region region(ibv_reg_mr(&domain, first, page, int{IBV_ACCESS_LOCAL_WRITE}));
  const bool hides = !region || middle.contains(mappings_around(middle).span);
  region.reset();
  munmap(memory, 3 * page);
  return hides;
}

void show_to_children(Span span) {
  const Span pages = pages_of(span);
  madvise(reinterpret_cast<void*>(pages.begin), pages.end - pages.begin, MADV_DOFORK);
}

}  // namespace

// Older kernels may leave a pinned page to the child, and give the parent a copy.
Registry::Registry(ibv_pd& domain, std::size_t pinnable_bytes, const GpuPins& gpu_pins)
    : domain_(domain),
      gpu_pins_(gpu_pins),
      most_idle_bytes_(std::min(kMostIdleBytes, pinnable_bytes / 4)),
      survives_fork_(ibv_is_fork_initialized() == IBV_FORK_UNNEEDED),
      hides_needlessly_(survives_fork_ && registering_hides_pages(domain)) {}

Registry::Lease Registry::lease(const void* data, std::size_t bytes, fairlead_memory_kind kind, int access) {
  const Span exact{reinterpret_cast<std::uintptr_t>(data), reinterpret_cast<std::uintptr_t>(data) + bytes};
  if (kind == FAIRLEAD_MEMORY_GPU) return lease_on_gpu(exact, access);
  const Span pages = pages_of(exact);
  if (kind == FAIRLEAD_MEMORY_HOST && pages.end - pages.begin <= most_idle_bytes_ && is_up_to_date()) {
    if (Lease kept = reuse(pages, access, 0)) return kept;
    // A page that is pinned only for reading may be the zero page, which the program's next write replaces.
    const int lasting = access | IBV_ACCESS_LOCAL_WRITE;
    if (Region region = watch(pages) ? pin(pages, lasting) : nullptr) {
      return Lease(&entries_.emplace_front(Entry{this, std::move(region), pages, lasting, true}));
    }
  }
  Region region = pin(exact, access);
  return region ? Lease(&entries_.emplace_front(Entry{this, std::move(region), exact, access, false})) : nullptr;
}

// A whole allocation is registered, since messages and their pieces start anywhere in it.
Registry::Lease Registry::lease_on_gpu(Span exact, int access) {
  const auto [id, whole] = gpu_pins_.allocation_at(exact.begin);
  if (id != 0 && whole.contains(exact) && whole.end - whole.begin <= most_idle_bytes_) {
    if (Lease kept = reuse(whole, access, id)) return kept;
    const int lasting = access | IBV_ACCESS_LOCAL_WRITE;
    if (Region region = pin_on_gpu(whole, lasting)) {
      return Lease(&entries_.emplace_front(Entry{this, std::move(region), whole, lasting, true, id}));
    }
  }
  Region region = pin_on_gpu(exact, access);
  return region ? Lease(&entries_.emplace_front(Entry{this, std::move(region), exact, access, false})) : nullptr;
}

Registry::Lease Registry::reuse(Span span, int access, std::uint64_t gpu_allocation) {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.reusable && entry.gpu_allocation == gpu_allocation && entry.span.contains(span) &&
           (entry.access & access) == access;
  });
  if (found == entries_.end()) return nullptr;
  ++found->users;
  entries_.splice(entries_.begin(), entries_, found);
  return Lease(&*found);
}

// A dma-buf keeps its memory allocated.
void Registry::forget_freed_gpu_memory() {
  entries_.remove_if([this](const Entry& entry) {
    return entry.gpu_allocation != 0 && entry.users == 0 &&
           gpu_pins_.allocation_at(entry.span.begin).id != entry.gpu_allocation;
  });
}

bool Registry::is_up_to_date() {
  if (!survives_fork_) return false;
  if (watcher_ == nullptr) watcher_ = PageWatcher::instance();
  if (watcher_ == nullptr || !watcher_->is_settled()) return false;
  take_changes();
  return true;
}

// Known mappings are watched anew, as another thread may have replaced a part between the first look and the watch.
bool Registry::watch(Span pages) {
  auto found = std::ranges::find_if(known_, [&](const Mappings& known) { return known.span.contains(pages); });
  if (found == known_.end()) {
    if (known_.size() == kMostKnownMappings) known_.erase(known_.begin());
    found = known_.insert(known_.end(), mappings_around(pages));
  }
  return found->private_and_anonymous && watcher_->watch(found->span);
}

void Registry::tidy() {
  if (watcher_ != nullptr && watcher_->changes() != changes_seen_) take_changes();
  if (gpu_pins_.has_a_way()) forget_freed_gpu_memory();
}

void Registry::take_changes() {
  for (const PageWatcher::Change& change : watcher_->changes_since(changes_seen_)) {
    forget(change.span);
    if (change.unmapped) std::erase_if(known_, [&](const Mappings& known) { return known.span.overlaps(change.span); });
  }
}

bool Registry::flush() { return forget(kEverything); }

bool Registry::forget(Span span) {
  for (Entry& entry : entries_) entry.reusable = entry.reusable && !entry.span.overlaps(span);
  return entries_.remove_if([](const Entry& entry) { return !entry.reusable && entry.users == 0; }) != 0;
}

Region Registry::pin(Span span, int access) {
  void* const first = reinterpret_cast<void*>(span.begin);
  for (;;) {
    Region region(ibv_reg_mr(&domain_, first, span.end - span.begin, access));
    if (region && hides_needlessly_) show_to_children(span);
    if (region || errno != ENOMEM || !flush()) return region;
  }
}

// What is kept may fill the window through which adapters see the GPU.
Region Registry::pin_on_gpu(Span span, int access) {
  Region region = gpu_pins_.pin(span, access);
  return region || errno != ENOMEM || !flush() ? std::move(region) : gpu_pins_.pin(span, access);
}

void Registry::release(Entry& entry) {
  --entry.users;
  std::size_t idle = 0, idle_bytes = 0;
  entries_.remove_if([&](const Entry& one) {
    if (one.users != 0) return false;
    return !one.reusable || ++idle > kMostIdle || (idle_bytes += one.span.end - one.span.begin) > most_idle_bytes_;
  });
}

}  // namespace fairlead::verbs
