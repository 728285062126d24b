#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "engine/envelope.h"

namespace fairlead {

template <typename Node>
struct QueueHook {
  Node* next;  ///< With `previous`, a circle of the nodes that share a key.
  Node* previous;
  Node* next_key;  ///< In the oldest of them only: the oldest node of the bucket's next key.
};

/// An intrusive hash table of first-in, first-out queues: Boost's multisets promise no order among equal keys.
/// `Access` gives a node's `key` and `hook`. Every operation takes constant time, however many nodes share a key.
template <typename Node, typename Access>
class KeyedQueues {
 public:
  explicit KeyedQueues(Access access = {}) : access_(access), buckets_(std::size_t{1} << (64 - shift_)) {}

  bool empty() const { return keys_ == 0; }

  Node* oldest(const Envelope& key) { return empty() ? nullptr : *place_of(key); }

  /// The next younger node with the same key, or null.
  Node* after(Node& node) {
    Node* next = hook(node).next;
    return next == oldest(access_.key(node)) ? nullptr : next;
  }

  /// In no order.
  std::vector<const Node*> all() const {
    std::vector<const Node*> nodes;
    for (Node* first : buckets_) {
      for (; first != nullptr; first = hook(*first).next_key) {
        nodes.push_back(first);
        for (Node* node = hook(*first).next; node != first; node = hook(*node).next) nodes.push_back(node);
      }
    }
    return nodes;
  }

  void push(Node& node) {
    Node** place = place_of(access_.key(node));
    if (Node* first = *place) {
      Node* last = hook(*first).previous;
      hook(node) = {first, last, nullptr};
      hook(*last).next = hook(*first).previous = &node;
      return;
    }
    hook(node) = {&node, &node, nullptr};
    *place = &node;
    if (++keys_ > buckets_.size() / 2) grow();
  }

  void erase(Node& node) { erase_at(place_of(access_.key(node)), node); }

  Node* pop(const Envelope& key) {
    Node** place = place_of(key);
    Node* node = *place;
    if (node != nullptr) erase_at(place, *node);
    return node;
  }

 private:
  QueueHook<Node>& hook(Node& node) const { return access_.hook(node); }

  Node*& bucket_of(const Envelope& key) {
    constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;
    const auto sender = std::uint64_t{static_cast<std::uint32_t>(key.source)} << 32;
    return buckets_[((key.context * kGolden + sender + static_cast<std::uint32_t>(key.tag)) * kGolden) >> shift_];
  }

  /// Where the oldest node with this key is linked, or would be.
  Node** place_of(const Envelope& key) {
    Node** place = &bucket_of(key);
    while (*place != nullptr && access_.key(**place) != key) place = &hook(**place).next_key;
    return place;
  }

  void erase_at(Node** place, Node& node) {
    const auto [next, previous, next_key] = hook(node);
    if (next == &node) {
      *place = next_key;
      --keys_;
      return;
    }
    hook(*previous).next = next;
    hook(*next).previous = previous;
    if (*place == &node) {
      hook(*next).next_key = next_key;
      *place = next;
    }
  }

  [[gnu::noinline]] void grow() {
    --shift_;
    for (Node* node : std::exchange(buckets_, std::vector<Node*>(buckets_.size() * 2))) {
      while (node != nullptr) {
        Node*& bucket = bucket_of(access_.key(*node));
        Node* rest = std::exchange(hook(*node).next_key, bucket);
        bucket = std::exchange(node, rest);
      }
    }
  }

  [[no_unique_address]] Access access_;
  int shift_ = 58;
  std::size_t keys_ = 0;
  std::vector<Node*> buckets_;
};

}  // namespace fairlead
