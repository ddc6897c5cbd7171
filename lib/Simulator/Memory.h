//===- Memory.h - Checked shared and global memory --------------*- C++ -*-===//

#ifndef SWA_LIB_SIMULATOR_MEMORY_H
#define SWA_LIB_SIMULATOR_MEMORY_H

#include "Clock.h"
#include "swa/Runtime/Argument.h"

#include "llvm/ADT/SmallVector.h"

#include <cstddef>
#include <optional>
#include <vector>

namespace mlir::swa::sim {

struct Instruction;
class Thread;

enum class Direction : uint8_t { Read, Write };

/// The unit of swizzles, of matrix rows and of the race detector.
constexpr unsigned kChunkBytes = 16;

/// Where the chunk at shared `address` really lies, in a buffer whose rows are
/// swizzled over `spanBytes`: 32, 64 or 128, or 0 for none. Bits 7 and up of
/// the address flip bits 4 and up, as many of them as index chunks in a span.
inline uint64_t swizzle(uint64_t address, unsigned spanBytes) {
  return spanBytes == 0
             ? address
             : address ^ ((address >> 3) & (spanBytes - kChunkBytes));
}

/// A block's shared memory, with a record of who last used each chunk.
class SharedMemory {
public:
  /// The shared address of the first byte. As on the device, it is not zero.
  static constexpr uint64_t kBase = 1024;

  explicit SharedMemory(unsigned bytes);

  /// Whether a generic address falls in the window onto shared memory.
  static bool isInWindow(uint64_t address) { return address < (1U << 24); }

  /// Checks and records an access by the current instruction of `thread`, and
  /// returns the bytes. An asynchronous access lasts until `end`, and needs a
  /// proxy fence after ordinary accesses unless it `sharesProxy` with them.
  std::byte *access(Thread &thread, Direction direction, uint64_t address,
                    unsigned bytes, unsigned alignment,
                    std::optional<Moment> end = std::nullopt,
                    bool sharesProxy = false);

private:
  struct Use {
    const Instruction *instruction = nullptr;
    Moment moment;
    /// A bit for each byte of the chunk.
    uint16_t bytes = 0;
    uint8_t warp = 0;
    bool isAsync = false, inOwnProxy = false;
  };

  /// For each byte, the last write, and since then the last read on each
  /// timeline.
  struct Chunk {
    llvm::SmallVector<Use, 1> writes;
    llvm::SmallVector<Use, 0> reads;
  };

  void record(Thread &thread, Direction direction, size_t chunkIndex,
              const Use &use);

  std::vector<std::byte> data;
  std::vector<Chunk> chunks;
};

/// The arrays that a launch was given. Nothing else is global memory.
class GlobalMemory {
public:
  void addArray(const SwaArgument &array);

  /// Checks an access by the current instruction of `thread`, and returns the
  /// bytes. They must all be elements of one array: the gaps of a strided view
  /// belong to someone else.
  std::byte *access(Thread &thread, Direction direction, uint64_t address,
                    unsigned bytes, unsigned alignment) const;

private:
  struct Dimension {
    uint64_t size;
    uint64_t strideBytes;
  };

  /// Runs of `runBytes` bytes, one for each index into `dimensions`.
  struct Array {
    bool contains(uint64_t address, unsigned bytes) const;

    uint64_t begin;
    uint64_t runBytes;
    /// By rising stride. None is less than the extent of those before it.
    llvm::SmallVector<Dimension, SWA_MAX_RANK> dimensions;
  };

  llvm::SmallVector<Array> arrays;
};

} // namespace mlir::swa::sim

#endif // SWA_LIB_SIMULATOR_MEMORY_H
