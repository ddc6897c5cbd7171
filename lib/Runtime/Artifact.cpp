//===- Artifact.cpp - Kernels and their plan as bytes ---------------------===//
//
// A number is its bytes in memory, a list is its length and its entries, and a
// struct is its fields. One list of fields serves reading and writing.
//
//===----------------------------------------------------------------------===//

#include "swa/Runtime/Artifact.h"

#include <cstring>
#include <type_traits>

using namespace swa;

/// Passes `value` to `stream`. The bindings stop compiling when a struct gains
/// a field, so none can be forgotten.
template <typename Stream, typename T>
static void transfer(Stream &stream, T &value) {
  using Plain = std::remove_const_t<T>;
  auto each = [&](auto &...fields) { (transfer(stream, fields), ...); };
  if constexpr (std::is_scalar_v<Plain>) {
    stream.bytes(&value, sizeof value);
  } else if constexpr (std::is_same_v<Plain, Artifact>) {
    auto &[image, plan] = value;
    each(image, plan);
  } else if constexpr (std::is_same_v<Plain, KernelLaunch>) {
    auto &[kernel, threads, shared, blocks, parameters, overlaps] = value;
    each(kernel, threads, shared, blocks, parameters, overlaps);
  } else if constexpr (std::is_same_v<Plain, KernelParameter>) {
    auto &[kind, argument, dims, box, swizzle] = value;
    each(kind, argument, dims, box, swizzle);
  } else {
    stream.length(value);
    for (auto &entry : value)
      transfer(stream, entry);
  }
}

namespace {
struct Writer {
  void bytes(const void *data, size_t size) {
    output.append(static_cast<const char *>(data), size);
  }
  void length(const auto &list) {
    uint64_t size = list.size();
    transfer(*this, size);
  }

  std::string output;
};

struct Reader {
  void bytes(void *data, size_t size) {
    isShort |= size > input.size();
    if (isShort)
      return;
    std::memcpy(data, input.data(), size);
    input.remove_prefix(size);
  }
  void length(auto &list) {
    uint64_t size = 0;
    transfer(*this, size);
    isShort |= size > input.size();
    list.resize(isShort ? 0 : size);
  }

  std::string_view input;
  bool isShort = false;
};
} // namespace

std::string Artifact::write() const {
  Writer writer;
  transfer(writer, *this);
  return std::move(writer.output);
}

Status Artifact::read(std::string_view bytes, Artifact &artifact) {
  Reader reader{bytes};
  transfer(reader, artifact);
  if (reader.isShort || !reader.input.empty())
    return Status::error(
        "the artifact does not have the length that it states");
  return {};
}
