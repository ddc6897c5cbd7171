//===- Artifact.cpp - Kernels and their plan as bytes ---------------------===//
//
// A number is its bytes in memory, a list is its length and its entries, and a
// struct is its fields. One list of fields serves reading and writing. Before
// them all stands a `Header`.
//
//===----------------------------------------------------------------------===//

#include "swa/Runtime/Artifact.h"

#include <algorithm>

#include <cstring>
#include <type_traits>
#include <zlib.h>

using namespace swa;

static constexpr std::string_view kMagic = "swa artifact";
/// Grows with every change to the fields below, or to what they mean.
///
/// Version 2 has the fields of version 1, which is read as it is. Its kernels
/// may add f32 through a tensor map, and rely on the check of a pointer's
/// dimension; a runtime of version 1 would add integers, and check nothing.
static constexpr uint32_t kFormatVersion = 2;

namespace {
/// Follows `kMagic`. Every version of the format starts so.
struct Header {
  uint32_t version;
  /// The CRC-32 and the length of what follows.
  uint32_t checksum;
  uint64_t bytes;
};
} // namespace

static uint32_t getChecksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef *>(bytes.data()),
                 bytes.size());
}

/// Passes `value` to `stream`. The bindings stop compiling when a struct gains
/// a field, so none can be forgotten.
template <typename Stream, typename T>
static void transfer(Stream &stream, T &value) {
  using Plain = std::remove_const_t<T>;
  auto each = [&](auto &...fields) { (transfer(stream, fields), ...); };
  if constexpr (std::is_same_v<T, bool>) {
    // Not every byte is a `bool`.
    uint8_t byte = 0;
    transfer(stream, byte);
    value = byte != 0;
  } else if constexpr (std::is_scalar_v<Plain>) {
    stream.bytes(&value, sizeof value);
  } else if constexpr (std::is_same_v<Plain, Artifact>) {
    auto &[image, plan, rules] = value;
    each(image, plan, rules);
  } else if constexpr (std::is_same_v<Plain, ArgumentRules>) {
    auto &[arguments, equalities] = value;
    each(arguments, equalities);
  } else if constexpr (std::is_same_v<Plain, ArgumentRules::Argument>) {
    auto &[name, least, most, isInteger, isArray, element, bytes, dims,
           isContiguous, isOutput] = value;
    each(name, least, most, isInteger, isArray, element, bytes, dims,
         isContiguous, isOutput);
  } else if constexpr (std::is_same_v<Plain, ArgumentRules::Dimension>) {
    auto &[size, stride, name, excess, mayBeEmpty] = value;
    each(size, stride, name, excess, mayBeEmpty);
  } else if constexpr (std::is_same_v<Plain, ArgumentRules::Equality>) {
    auto &[argument, dim, sourceArgument, sourceDim] = value;
    each(argument, dim, sourceArgument, sourceDim);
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
  Writer body;
  transfer(body, *this);
  Header header{kFormatVersion, getChecksum(body.output), body.output.size()};
  Writer writer{std::string(kMagic)};
  writer.bytes(&header, sizeof header);
  return writer.output + body.output;
}

/// Whether checking arguments and packing them stays within them.
static bool isConsistent(const Artifact &artifact) {
  using Kind = KernelParameter::Kind;
  using std::ranges::all_of;
  const std::vector<ArgumentRules::Argument> &rules = artifact.rules.arguments;
  auto exists = [&](unsigned argument, unsigned dim) {
    return argument < rules.size() && rules[argument].isArray &&
           dim < rules[argument].dims.size();
  };
  auto isSound = [](const ArgumentRules::Argument &rule) {
    return rule.dims.size() <= SWA_MAX_RANK && rule.elementBytes >= 1 &&
           rule.elementBytes <= 8 && all_of(rule.dims, [](const auto &dim) {
             return dim.excess >= 0 && dim.excess <= INT32_MAX;
           });
  };
  auto fits = [&](const KernelParameter &parameter) {
    const auto &[kind, argument, dims, box, swizzle] = parameter;
    return kind <= Kind::TensorMap && argument < rules.size() &&
           dims.size() <= SWA_MAX_RANK &&
           (kind < Kind::Size || !dims.empty()) &&
           (kind != Kind::TensorMap || box.size() == dims.size()) &&
           all_of(dims, [&](unsigned dim) { return exists(argument, dim); });
  };
  return all_of(rules, isSound) &&
         all_of(artifact.rules.equalities,
                [&](const ArgumentRules::Equality &pair) {
                  return exists(pair.argument, pair.dim) &&
                         exists(pair.sourceArgument, pair.sourceDim);
                }) &&
         all_of(artifact.plan, [&](const KernelLaunch &launch) {
           return all_of(launch.parameters, fits);
         });
}

Status Artifact::read(std::string_view bytes, Artifact &artifact) {
  if (!bytes.starts_with(kMagic))
    return Status::error("this is not an artifact; expected the output of "
                         "'swa-compile --emit=artifact'");
  Reader reader{bytes.substr(kMagic.size())};
  Header header{};
  reader.bytes(&header, sizeof header);
  if (reader.isShort)
    return Status::error("the artifact is cut off in its header");
  if (header.version < 1 || header.version > kFormatVersion)
    return Status::error(
        "the artifact has format version " + std::to_string(header.version) +
        "; this runtime reads versions 1 to " + std::to_string(kFormatVersion));
  if (header.bytes != reader.input.size())
    return Status::error(
        "the artifact has " + std::to_string(reader.input.size()) +
        " bytes after its header; expected " + std::to_string(header.bytes));
  if (header.checksum != getChecksum(reader.input))
    return Status::error("the artifact is damaged: its checksum is wrong");

  transfer(reader, artifact);
  if (reader.isShort || !reader.input.empty())
    return Status::error(
        "the artifact does not have the length that it states");
  if (!isConsistent(artifact))
    return Status::error("the artifact's plan does not fit its signature");
  return {};
}
