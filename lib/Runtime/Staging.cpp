//===- Staging.cpp - Launching on arrays in host memory -------------------===//
//
// An array travels as all the bytes from its first element to its last, so it
// keeps its strides. Arrays whose bytes overlap, such as the slices of a packed
// QKV, travel as one block, so a kernel sees what an earlier one wrote through
// another view.
//
//===----------------------------------------------------------------------===//

#include "swa/Runtime/Staging.h"

#include <algorithm>

using namespace swa;
using cuda::driver;

namespace {
/// Bytes of the host, and where their copy starts in the device's buffer.
struct Block {
  char *begin, *end;
  size_t offset = 0;
};

struct HostArray {
  size_t argument;
  Block bytes;
};
} // namespace

static Block getBytes(const SwaArgument &array) {
  auto *first = static_cast<char *>(array.data);
  Block bytes{first, first + array.elementBytes};
  for (int dim = 0; dim < array.rank; ++dim) {
    int64_t reach =
        (array.sizes[dim] - 1) * array.strides[dim] * array.elementBytes;
    (reach < 0 ? bytes.begin : bytes.end) += reach;
  }
  return bytes;
}

/// The arrays that have elements in host memory, by their address.
static Status findHostArrays(const ArgumentRules &rules,
                             std::span<const SwaArgument> arguments,
                             std::vector<HostArray> &arrays) {
  for (size_t number = 0; number < arguments.size(); ++number) {
    const SwaArgument &array = arguments[number];
    if (!rules.arguments[number].isArray || isEmpty(array))
      continue;
    int attribute = cuda::kPointerMemoryType;
    unsigned type = 0;
    void *result = &type;
    SWA_TRY(driver().getPointerAttributes(1, &attribute, &result, array.data));
    if (type != cuda::kMemoryDevice)
      arrays.push_back({number, getBytes(array)});
  }
  std::ranges::sort(arrays, {},
                    [](const HostArray &array) { return array.bytes.begin; });
  return {};
}

/// Merges `arrays` into `blocks`, gives each its offset, and returns the size
/// of the buffer.
static size_t layOut(std::span<HostArray> arrays, std::vector<Block> &blocks) {
  constexpr size_t kAlignment = 256;
  size_t size = 0;
  for (auto &[argument, bytes] : arrays) {
    if (blocks.empty() || bytes.begin >= blocks.back().end)
      blocks.push_back({bytes.begin, bytes.end,
                        (size + kAlignment - 1) / kAlignment * kAlignment});
    Block &block = blocks.back();
    block.end = std::max(block.end, bytes.end);
    bytes.offset = block.offset + (bytes.begin - block.begin);
    size = block.offset + (block.end - block.begin);
  }
  return size;
}

Status swa::runStaged(const Program &program, const ArgumentRules &rules,
                      std::span<const SwaArgument> arguments) {
  return program.getDevice().withContext([&] {
    std::vector<HostArray> arrays;
    SWA_TRY(findHostArrays(rules, arguments, arrays));
    std::vector<Block> blocks;
    void *allocation = nullptr;
    if (size_t size = layOut(arrays, blocks))
      SWA_TRY(driver().allocate(&allocation, size));
    auto *buffer = static_cast<char *>(allocation);

    auto run = [&] {
      // Outputs go too: a kernel may leave gaps and rows of them as they are.
      for (auto [begin, end, offset] : blocks)
        SWA_TRY(driver().copy(buffer + offset, begin, end - begin, nullptr));
      std::vector<SwaArgument> staged(arguments.begin(), arguments.end());
      for (auto [argument, bytes] : arrays) {
        void *&data = staged[argument].data;
        data =
            buffer + bytes.offset + (static_cast<char *>(data) - bytes.begin);
      }
      SWA_TRY(program.launch(staged, nullptr));
      for (auto [argument, bytes] : arrays)
        if (rules.arguments[argument].isOutput)
          SWA_TRY(driver().copy(bytes.begin, buffer + bytes.offset,
                                bytes.end - bytes.begin, nullptr));
      return driver().synchronize(nullptr);
    };
    Status status = run();
    Status freed = allocation ? driver().free(allocation) : Status();
    return status.failed() ? status : freed;
  });
}
