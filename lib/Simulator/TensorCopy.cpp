//===- TensorCopy.cpp - The tensor memory accelerator ---------------------===//
//
// In shared memory a box is dense, innermost dimension first, and then
// swizzled by address. A load writes all of it, with zeros for what lies
// outside the tensor; a store leaves that part out.
//
//===----------------------------------------------------------------------===//

#include "TensorCopy.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace mlir::swa::sim;
using llvm::formatv;
using ::swa::Status;

static constexpr unsigned kMaxBoxSize = 256;
static constexpr unsigned kBoxAlignment = 128;

namespace {

/// `TensorView`, packed to fit in a kernel parameter.
struct TensorMap {
  static constexpr uint64_t kTag = 0x70616d726f736e74;

  unsigned getRowBytes() const { return box[0] * elementBytes; }

  /// Tells a map from the other parameters.
  uint64_t tag;
  uint64_t address;
  std::array<uint64_t, SWA_MAX_RANK> strideBytes;
  std::array<uint32_t, SWA_MAX_RANK> sizes, box;
  unsigned elementBytes, rank, swizzleBytes;
};
static_assert(sizeof(TensorMap) <= ::swa::kTensorMapBytes);

/// One chunk of a box, whose first `bytes` are inside the tensor.
struct ChunkCopy {
  std::byte *shared;
  std::byte *global;
  unsigned bytes;
};

} // namespace

Status SimulatedEncoder::encode(const ::swa::TensorView &view,
                                void *storage) const {
  TensorMap map{};
  map.tag = TensorMap::kTag;
  map.address = reinterpret_cast<uint64_t>(view.data);
  map.strideBytes = view.strideBytes;
  llvm::copy(view.sizes, map.sizes.begin());
  map.box = view.box;
  map.elementBytes = view.elementBytes;
  map.rank = view.rank;
  map.swizzleBytes = view.swizzleBytes;

  for (unsigned size : llvm::ArrayRef(map.box).take_front(map.rank))
    if (size < 1 || size > kMaxBoxSize)
      return Status::error(
          formatv("a tensor map's box has size {0}; expected 1 to {1}", size,
                  kMaxBoxSize));
  if (map.getRowBytes() % kChunkBytes != 0)
    return Status::error(formatv("a tensor map's box has rows of {0} bytes; "
                                 "expected a multiple of {1}",
                                 map.getRowBytes(), kChunkBytes));
  // The driver refuses longer rows, and PTX does not lay out shorter ones.
  if (map.swizzleBytes != 0 && map.getRowBytes() != map.swizzleBytes)
    return Status::error(formatv("a tensor map's box has rows of {0} bytes; "
                                 "expected the {1} of its swizzle",
                                 map.getRowBytes(), map.swizzleBytes));
  std::memcpy(storage, &map, sizeof map);
  return {};
}

SwaArgument SimulatedEncoder::getZerosArray() {
  alignas(kChunkBytes) static std::array<std::byte, kChunkBytes> zeros;
  SwaArgument array{};
  array.data = zeros.data();
  array.elementBytes = kChunkBytes;
  return array;
}

static const TensorMap &getMap(Thread &thread, const Box &box) {
  llvm::ArrayRef<void *> parameters = thread.block.grid.parameters;
  const auto *found = llvm::find_if(parameters, [&](void *parameter) {
    return reinterpret_cast<uint64_t>(parameter) == box.tensorMap;
  });
  if (found == parameters.end() ||
      *static_cast<const uint64_t *>(*found) != TensorMap::kTag)
    thread.fail("is given an address that is not a tensor map parameter");
  const auto &map = *static_cast<const TensorMap *>(*found);
  if (box.coordinates.size() != map.rank)
    thread.fail(formatv("has {0} coordinates for a tensor of rank {1}",
                        box.coordinates.size(), map.rank));
  if (int64_t{box.coordinates[0]} * map.elementBytes % kChunkBytes != 0)
    thread.fail(formatv("starts a box at element {0} of a row; expected a "
                        "multiple of {1} bytes",
                        box.coordinates[0], kChunkBytes));
  return map;
}

/// Checks both sides of a copy that does `sharedSide` to shared memory until
/// `end`, and lists its chunks.
static std::vector<ChunkCopy> planCopy(Thread &thread, const Box &box,
                                       uint64_t sharedAddress,
                                       Direction sharedSide, Moment end) {
  const TensorMap &map = getMap(thread, box);
  if (sharedAddress % kBoxAlignment != 0)
    thread.fail(formatv(
        "puts a box at offset {0} of shared memory; expected a multiple of {1}",
        static_cast<int64_t>(sharedAddress - SharedMemory::kBase),
        kBoxAlignment));
  thread.block.startAsync(thread.instruction, end);

  bool isLoad = sharedSide == Direction::Write;
  uint64_t elements = 1;
  for (unsigned dim : llvm::seq(map.rank))
    elements *= map.box[dim];
  unsigned chunkElements = kChunkBytes / map.elementBytes;

  std::vector<ChunkCopy> chunks;
  for (uint64_t element = 0; element < elements; element += chunkElements) {
    uint64_t address = map.address, rest = element;
    int64_t inside = chunkElements;
    for (unsigned dim : llvm::seq(map.rank)) {
      int64_t index =
          box.coordinates[dim] + static_cast<int64_t>(rest % map.box[dim]);
      rest /= map.box[dim];
      address += index * map.strideBytes[dim];
      if (index < 0 || index >= map.sizes[dim])
        inside = 0;
      else if (dim == 0)
        inside = std::min(inside, map.sizes[dim] - index);
    }

    ChunkCopy chunk{nullptr, nullptr,
                    static_cast<unsigned>(inside * map.elementBytes)};
    if (chunk.bytes != 0)
      chunk.global = thread.block.grid.global.access(
          thread, isLoad ? Direction::Read : Direction::Write, address,
          chunk.bytes, kChunkBytes);
    else if (!isLoad)
      continue;
    chunk.shared = thread.block.shared.access(
        thread, sharedSide,
        swizzle(sharedAddress + element * map.elementBytes, map.swizzleBytes),
        isLoad ? kChunkBytes : chunk.bytes, kChunkBytes, end);
    chunks.push_back(chunk);
  }
  return chunks;
}

void mlir::swa::sim::loadBox(Thread &thread, const Box &box,
                             uint64_t sharedAddress, MemoryBarrier &barrier) {
  std::vector<ChunkCopy> chunks = planCopy(
      thread, box, sharedAddress, Direction::Write, barrier.startLoad(thread));
  thread.block.completeLoad([chunks = std::move(chunks), &barrier,
                             &block = thread.block, load = thread.instruction] {
    for (const ChunkCopy &chunk : chunks)
      std::fill(std::copy_n(chunk.global, chunk.bytes, chunk.shared),
                chunk.shared + kChunkBytes, std::byte{0});
    barrier.finishLoad(block, load, chunks.size() * kChunkBytes);
  });
}

static GroupQueue &getStoreGroups(Thread &thread) {
  if (!thread.storeGroups)
    thread.storeGroups = GroupQueue{thread.block.addTimeline()};
  return *thread.storeGroups;
}

static void addChunk(const ChunkCopy &chunk) {
  std::array<float, kChunkBytes / sizeof(float)> terms{}, sums{};
  std::memcpy(terms.data(), chunk.shared, chunk.bytes);
  std::memcpy(sums.data(), chunk.global, chunk.bytes);
  for (auto [sum, term] : llvm::zip_equal(sums, terms))
    sum += term;
  std::memcpy(chunk.global, sums.data(), chunk.bytes);
}

void mlir::swa::sim::storeBox(Thread &thread, const Box &box,
                              uint64_t sharedAddress, bool adds) {
  if (adds && getMap(thread, box).elementBytes != sizeof(float))
    thread.fail("adds to a tensor that is not of f32");
  for (int32_t coordinate : box.coordinates)
    if (coordinate < 0)
      thread.fail(formatv("stores a box at coordinate {0}; only loads may "
                          "start before the tensor",
                          coordinate));
  Moment end = getStoreGroups(thread).getOpenGroup();
  auto complete = [adds, chunks = planCopy(thread, box, sharedAddress,
                                           Direction::Read, end)] {
    for (const ChunkCopy &chunk : chunks)
      if (adds)
        addChunk(chunk);
      else
        std::copy_n(chunk.shared, chunk.bytes, chunk.global);
  };
  if (thread.block.grid.completion == Completion::Early)
    complete();
  else
    thread.stores.push_back({end.tick, std::move(complete)});
}

void mlir::swa::sim::prefetchBox(Thread &thread, const Box &box) {
  getMap(thread, box);
}

// Groups from before a thread's first store are empty, and are not counted:
// most threads never store, and each timeline makes every clock longer.

void mlir::swa::sim::commitStores(Thread &thread) {
  if (thread.storeGroups)
    ++thread.storeGroups->committed;
}

void mlir::swa::sim::waitForStores(Thread &thread, uint32_t pending) {
  if (!thread.storeGroups)
    return;
  GroupQueue &groups = *thread.storeGroups;
  groups.wait(pending, thread.warp.clock);
  llvm::erase_if(thread.stores, [&](Thread::Store &store) {
    if (store.group > groups.completed)
      return false;
    store.complete();
    return true;
  });
}
