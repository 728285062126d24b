#pragma once

#include "host/buffer_use.h"

// The buffers of each kind of call in buffers.def. The compiler checks each list against its functions' signatures.

namespace fairlead::host::uses {

using enum BufferUse::Form;
using enum BufferUse::Blocks;
using enum BufferUse::Ranks;
inline constexpr int kNone = BufferUse::kNone;

constexpr BufferUse reads(int data, int count = kNone, int type = kNone) {
  return {BufferUse::Access::kReads, data, count, type};
}
constexpr BufferUse writes(int data, int count = kNone, int type = kNone) {
  return {BufferUse::Access::kWrites, data, count, type};
}

inline constexpr BufferUse kOperand{
    .access = BufferUse::Access::kReads, .data = 0, .count = 2, .type = 3, .is_operand = true};
inline constexpr BufferUse kResult{
    .access = BufferUse::Access::kWrites, .data = 1, .count = 2, .type = 3, .is_operand = true};

inline constexpr BufferUse kSend[] = {reads(0, 1, 2)};
inline constexpr BufferUse kReceive[] = {writes(0, 1, 2)};

inline constexpr BufferUse kSendAndReceive[] = {reads(0, 1, 2), writes(5, 6, 7)};
inline constexpr BufferUse kPartitionedSend[] = {reads(0, 2, 3)};
inline constexpr BufferUse kPartitionedReceive[] = {writes(0, 2, 3)};

inline constexpr BufferUse kRead[] = {writes(1, 2, 3)};
inline constexpr BufferUse kReadAt[] = {writes(2, 3, 4)};
inline constexpr BufferUse kWrite[] = {reads(1, 2, 3)};
inline constexpr BufferUse kWriteAt[] = {reads(2, 3, 4)};

// The packed side comes second, so that it can be cut to the size of the first.
inline constexpr BufferUse kPack[] = {reads(0, 1, 2), writes(3, 4).as(kPacked, 5)};
inline constexpr BufferUse kUnpack[] = {writes(3, 4, 5), reads(0, 1).as(kPacked, 2)};
inline constexpr BufferUse kPackExternal[] = {reads(1, 2, 3), writes(4, 5).as(kExternal, 6)};
inline constexpr BufferUse kUnpackExternal[] = {writes(4, 5, 6), reads(1, 2).as(kExternal, 3)};
inline constexpr BufferUse kReduceLocal[] = {kOperand, kResult};

inline constexpr BufferUse kBcast[] = {reads(0, 1, 2).on(kRoot, 3), writes(0, 1, 2).on(kAllButRoot, 3)};
inline constexpr BufferUse kReduce[] = {kOperand.on(kServed, 5), kResult.on(kRoot, 5)};
inline constexpr BufferUse kAllreduce[] = {kOperand, kResult};
inline constexpr BufferUse kExscan[] = {kOperand, kResult.on(kAllButFirst)};
inline constexpr BufferUse kReduceScatter[] = {kOperand.as(kListed).for_each(kMembers),
                                               kResult.as(kListed).for_each(kShare)};
inline constexpr BufferUse kReduceScatterBlock[] = {kOperand.for_each(kMembers), kResult.for_each(kShare)};
inline constexpr BufferUse kGather[] = {reads(0, 1, 2).on(kServed, 6), writes(3, 4, 5).for_each(kPeers).on(kRoot, 6)};
inline constexpr BufferUse kGatherv[] = {reads(0, 1, 2).on(kServed, 7),
                                         writes(3, 4, 6).as(kVaried, 5).for_each(kPeers).on(kRoot, 7)};
inline constexpr BufferUse kScatter[] = {reads(0, 1, 2).for_each(kPeers).on(kRoot, 6), writes(3, 4, 5).on(kServed, 6)};
inline constexpr BufferUse kScatterv[] = {reads(0, 1, 3).as(kVaried, 2).for_each(kPeers).on(kRoot, 7),
                                          writes(4, 5, 6).on(kServed, 7)};
inline constexpr BufferUse kAllgather[] = {reads(0, 1, 2), writes(3, 4, 5).for_each(kPeers)};
inline constexpr BufferUse kAllgatherv[] = {reads(0, 1, 2), writes(3, 4, 6).as(kVaried, 5).for_each(kPeers)};
inline constexpr BufferUse kAlltoall[] = {reads(0, 1, 2).for_each(kPeers), writes(3, 4, 5).for_each(kPeers)};
inline constexpr BufferUse kAlltoallv[] = {reads(0, 1, 3).as(kVaried, 2).for_each(kPeers),
                                           writes(4, 5, 7).as(kVaried, 6).for_each(kPeers)};
inline constexpr BufferUse kAlltoallw[] = {reads(0, 1, 3).as(kTyped, 2).for_each(kPeers),
                                           writes(4, 5, 7).as(kTyped, 6).for_each(kPeers)};
inline constexpr BufferUse kNeighborAllgather[] = {reads(0, 1, 2), writes(3, 4, 5).for_each(kSources)};
inline constexpr BufferUse kNeighborAllgatherv[] = {reads(0, 1, 2), writes(3, 4, 6).as(kVaried, 5).for_each(kSources)};
inline constexpr BufferUse kNeighborAlltoall[] = {reads(0, 1, 2).for_each(kDestinations),
                                                  writes(3, 4, 5).for_each(kSources)};
inline constexpr BufferUse kNeighborAlltoallv[] = {reads(0, 1, 3).as(kVaried, 2).for_each(kDestinations),
                                                   writes(4, 5, 7).as(kVaried, 6).for_each(kSources)};
inline constexpr BufferUse kNeighborAlltoallw[] = {reads(0, 1, 3).as(kTyped, 2).for_each(kDestinations),
                                                   writes(4, 5, 7).as(kTyped, 6).for_each(kSources)};

inline constexpr BufferUse kGetAccumulate[] = {reads(0, 1, 2), writes(3, 4, 5)};
inline constexpr BufferUse kFetchAndOp[] = {reads(0, kNone, 2), writes(1, kNone, 2)};
inline constexpr BufferUse kCompareAndSwap[] = {reads(0, kNone, 3), reads(1, kNone, 3), writes(2, kNone, 3)};
inline constexpr BufferUse kRegion[] = {writes(0, 1)};
inline constexpr BufferUse kAttachedRegion[] = {writes(1, 2)};
inline constexpr BufferUse kAllocation[] = {writes(0)};

}  // namespace fairlead::host::uses
