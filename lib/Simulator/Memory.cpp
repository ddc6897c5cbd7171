//===- Memory.cpp - Checked shared and global memory ----------------------===//

#include "Memory.h"

#include "Block.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cstdlib>

using namespace mlir::swa::sim;
using llvm::formatv;

static const char *getVerb(Direction direction) {
  return direction == Direction::Read ? "reads" : "writes";
}

//===----------------------------------------------------------------------===//
// SharedMemory
//===----------------------------------------------------------------------===//

SharedMemory::SharedMemory(unsigned bytes)
    : data(bytes), chunks(llvm::divideCeil(bytes, kChunkBytes)) {}

std::byte *SharedMemory::access(Thread &thread, Direction direction,
                                uint64_t address, unsigned bytes,
                                unsigned alignment, std::optional<Moment> end,
                                bool sharesProxy) {
  uint64_t offset = address - kBase;
  if (offset > data.size() || bytes > data.size() - offset)
    thread.fail(formatv("{0} {1} bytes at offset {2}, outside the {3} bytes of "
                        "shared memory",
                        getVerb(direction), bytes, static_cast<int64_t>(offset),
                        data.size()));
  if ((offset & (alignment - 1)) != 0)
    thread.fail(formatv("{0} shared memory at offset {1}, which is not a "
                        "multiple of {2}",
                        getVerb(direction), offset, alignment));

  Use use{thread.instruction, end.value_or(thread.warp.now),
          /*bytes=*/0,        static_cast<uint8_t>(thread.warp.index),
          end.has_value(),    end && !sharesProxy};
  for (uint64_t next = offset, stop = offset + bytes; next < stop;) {
    unsigned first = next % kChunkBytes;
    unsigned count = std::min<uint64_t>(kChunkBytes - first, stop - next);
    use.bytes = ((1U << count) - 1) << first;
    record(thread, direction, next / kChunkBytes, use);
    next += count;
  }
  return &data[offset];
}

void SharedMemory::record(Thread &thread, Direction direction,
                          size_t chunkIndex, const Use &use) {
  Chunk &chunk = chunks[chunkIndex];
  const Clock &clock = thread.warp.clock;
  auto fail = [&](uint16_t bytes, const char *problem, const Instruction *other,
                  const llvm::Twine &note) {
    thread.fail(
        formatv("{0} shared memory at offset {1}, {2}", getVerb(direction),
                chunkIndex * kChunkBytes + llvm::countr_zero(bytes), problem),
        other, note);
  };
  auto failAgainst = [&](const Use &earlier, Direction earlierDirection,
                         const char *problem) {
    fail(earlier.bytes & use.bytes, problem, earlier.instruction,
         formatv("in warp {0} {1} it", unsigned{earlier.warp},
                 getVerb(earlierDirection)));
  };
  auto checkOrder = [&](const Use &earlier, Direction earlierDirection) {
    if ((earlier.bytes & use.bytes) != 0 && !clock.knows(earlier.moment))
      failAgainst(earlier, earlierDirection,
                  earlier.isAsync
                      ? "which an asynchronous operation still owns"
                      : "with no barrier since another warp used it");
  };

  auto lacksFence = [&](const Use &earlier) {
    return use.inOwnProxy && !earlier.inOwnProxy &&
           (earlier.bytes & use.bytes) != 0 &&
           !clock.knowsFenced(earlier.moment);
  };

  uint16_t written = 0;
  for (const Use &write : chunk.writes) {
    written |= write.bytes;
    checkOrder(write, Direction::Write);
    if (lacksFence(write))
      failAgainst(write, Direction::Write,
                  "with no proxy fence since an ordinary store to it");
  }

  // Takes the bytes of `use` from `earlier`, and says whether none are left.
  auto supersede = [&](Use &earlier) {
    return (earlier.bytes &= ~use.bytes) == 0;
  };
  if (direction == Direction::Write) {
    for (const Use &read : chunk.reads) {
      checkOrder(read, Direction::Read);
      if (lacksFence(read))
        failAgainst(read, Direction::Read,
                    "with no proxy fence since an ordinary load of it");
    }
    llvm::erase_if(chunk.reads, supersede);
    llvm::erase_if(chunk.writes, supersede);
    chunk.writes.push_back(use);
    return;
  }

  if (uint16_t missing = use.bytes & ~written)
    fail(missing, "which was never written", nullptr, {});
  for (Use &read : chunk.reads) {
    if (read.moment.timeline == use.moment.timeline && supersede(read)) {
      read = use;
      return;
    }
  }
  chunk.reads.push_back(use);
}

//===----------------------------------------------------------------------===//
// GlobalMemory
//===----------------------------------------------------------------------===//

void GlobalMemory::addArray(const SwaArgument &argument) {
  Array array{reinterpret_cast<uint64_t>(argument.data),
              static_cast<uint64_t>(argument.elementBytes),
              {}};
  llvm::SmallVector<Dimension, SWA_MAX_RANK> dimensions;
  for (int dim : llvm::seq(argument.rank)) {
    int64_t size = argument.sizes[dim];
    int64_t strideBytes = argument.strides[dim] * argument.elementBytes;
    if (size == 0)
      return;
    if (size == 1)
      continue;
    array.begin += std::min<int64_t>(strideBytes, 0) * (size - 1);
    dimensions.push_back({static_cast<uint64_t>(size),
                          static_cast<uint64_t>(std::abs(strideBytes))});
  }
  llvm::sort(dimensions, [](Dimension lhs, Dimension rhs) {
    return lhs.strideBytes < rhs.strideBytes;
  });

  // A dimension that leaves no gap after the smaller ones, or that overlaps
  // them, merges with them into one run.
  uint64_t extent = array.runBytes;
  for (Dimension dimension : dimensions) {
    bool leavesGap = dimension.strideBytes > extent;
    bool overlaps = dimension.strideBytes < extent;
    extent += (dimension.size - 1) * dimension.strideBytes;
    if (overlaps || (!leavesGap && array.dimensions.empty())) {
      array.dimensions.clear();
      array.runBytes = extent;
    } else {
      array.dimensions.push_back(dimension);
    }
  }
  arrays.push_back(array);
}

bool GlobalMemory::Array::contains(uint64_t address, unsigned bytes) const {
  uint64_t offset = address - begin;
  for (Dimension dimension : llvm::reverse(dimensions)) {
    if (offset / dimension.strideBytes >= dimension.size)
      return false;
    offset %= dimension.strideBytes;
  }
  return offset < runBytes && bytes <= runBytes - offset;
}

std::byte *GlobalMemory::access(Thread &thread, Direction direction,
                                uint64_t address, unsigned bytes,
                                unsigned alignment) const {
  if (llvm::none_of(arrays, [&](const Array &array) {
        return array.contains(address, bytes);
      }))
    thread.fail(formatv("{0} {1} bytes of global memory at {2:x}, outside "
                        "every array",
                        getVerb(direction), bytes, address));
  if (address % alignment != 0)
    thread.fail(formatv("{0} global memory at {1:x}, which is not a multiple "
                        "of {2}",
                        getVerb(direction), address, alignment));
  return reinterpret_cast<std::byte *>(address);
}
