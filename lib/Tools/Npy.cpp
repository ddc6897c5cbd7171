//===- Npy.cpp - NumPy's file format --------------------------------------===//
//
// A file is a magic string, a version, the length of a header, the header and
// the elements. The header is a Python literal:
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
//
//===----------------------------------------------------------------------===//

#include "Npy.h"

#include "swa/Execution/Errors.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/Regex.h"

#include <atomic>
#include <cmath>

using namespace mlir;
using namespace mlir::swa;

static constexpr StringLiteral kMagic = "\x93NUMPY";

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

llvm::Expected<NpyFile> NpyFile::open(StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    return llvm::createFileError(path, buffer.getError());
  return read(std::move(*buffer));
}

llvm::Expected<NpyFile>
NpyFile::read(std::unique_ptr<llvm::MemoryBuffer> bytes) {
  NpyFile file;
  file.buffer = std::move(bytes);
  if (llvm::Error error = file.parse())
    return llvm::createFileError(file.buffer->getBufferIdentifier(),
                                 std::move(error));
  return file;
}

llvm::Error NpyFile::parse() {
  StringRef rest = buffer->getBuffer();
  if (rest.starts_with("PK"))
    return makeError("is a .npz archive; expected one array in a .npy file");
  if (!rest.consume_front(kMagic) || rest.size() < 6)
    return makeError("is not a .npy file");
  unsigned version = rest.bytes_begin()[0];
  if (version < 1 || version > 3)
    return makeError("has format {0}; expected 1, 2 or 3", version);
  using namespace llvm::support::endian;
  size_t headerBytes =
      version == 1 ? read16le(rest.data() + 2) : read32le(rest.data() + 2);
  rest = rest.drop_front(version == 1 ? 4 : 6);
  if (rest.size() < headerBytes)
    return makeError("ends inside its header");
  if (llvm::Error error = parseHeader(rest.take_front(headerBytes)))
    return error;

  data = rest.drop_front(headerBytes);
  uint64_t bytes = elementBytes;
  for (uint64_t size : shape)
    bytes = llvm::SaturatingMultiply(bytes, size);
  if (data.size() != bytes)
    return makeError("has {0} bytes of data; expected {1} for its shape",
                     data.size(), bytes);
  return llvm::Error::success();
}

llvm::Error NpyFile::parseHeader(StringRef header) {
  // The first group of `pattern`, where it follows `key`.
  auto find = [&](StringRef key,
                  StringRef pattern) -> std::optional<StringRef> {
    SmallVector<StringRef> groups;
    if (llvm::Regex(("['\"]" + key + "['\"] *: *" + pattern).str())
            .match(header, &groups))
      return groups[1];
    return std::nullopt;
  };
  std::optional<StringRef> type = find("descr", "['\"]([^'\"]*)['\"]");
  std::optional<StringRef> order = find("fortran_order", "(True|False)");
  std::optional<StringRef> sizes = find("shape", "\\(([0-9, ]*)\\)");
  if (!order || !sizes)
    return makeError("has a malformed header");
  if (!type)
    return makeError("holds records; expected floats or integers");

  descr = *type;
  if (!llvm::Regex("^[<>|=]([fiu][1248]|V[12])$").match(descr))
    return makeError("holds '{0}'; expected floats or integers", descr);
  kind = descr == "<f1" ? 'V' : descr[1];
  elementBytes = descr[2] - '0';
  isFortranOrder = *order == "True";

  SmallVector<StringRef> parts;
  llvm::SplitString(*sizes, parts, ", ");
  for (StringRef part : parts)
    if (part.getAsInteger(10, shape.emplace_back()))
      return makeError("has a size of {0}, which is too large", part);
  return llvm::Error::success();
}

/// The value of an element, given as the low `bytes` of `bits`.
static double decode(char kind, unsigned bytes, uint64_t bits) {
  if (kind == 'u')
    return bits;
  if (kind == 'i')
    return llvm::SignExtend64(bits, 8 * bytes);
  return loadElement(bytes == 2   ? ElementType::F16
                     : bytes == 4 ? ElementType::F32
                                  : ElementType::F64,
                     &bits);
}

llvm::Error NpyFile::copyTo(const HostArray &array) const {
  ElementType type = array.getType();
  bool isRaw = kind == 'V';
  bool isNative = type == ElementType::F16 || type >= ElementType::F32;
  StringRef path = buffer->getBufferIdentifier();
  if (isRaw ? isNative || elementBytes != getBytes(type)
            : kind == 'f' && (!isFloat(type) || elementBytes == 1))
    return makeError("'{0}': holds '{1}'; expected {2}", path, descr,
                     getName(type));

  auto getBits = [&](int64_t index) {
    if (isFortranOrder) {
      int64_t transposed = 0;
      for (int64_t size : llvm::reverse(shape)) {
        transposed = transposed * size + index % size;
        index /= size;
      }
      index = transposed;
    }
    uint64_t bits = 0;
    std::memcpy(&bits, data.data() + index * elementBytes, elementBytes);
    return descr[0] == '>' ? llvm::byteswap(bits) >> (64 - 8 * elementBytes)
                           : bits;
  };

  double limit = std::ldexp(1.0, 8 * getBytes(type) - 1);
  std::atomic<int64_t> misfit = -1;
  llvm::parallelFor(0, array.getNumElements(), [&](int64_t index) {
    int64_t offset = array.getOffset(index);
    uint64_t bits = getBits(index);
    if (isRaw) {
      std::memcpy(array.getAddress(offset), &bits, elementBytes);
      return;
    }
    double value = decode(kind, elementBytes, bits);
    bool fits = isFloat(type) || (value >= -limit && value < limit);
    if (fits)
      array.store(offset, value);
    if (!fits || (std::isfinite(value) && !std::isfinite(array.load(offset))))
      misfit = index;
  });
  if (misfit >= 0)
    return makeError("'{0}': holds {1:e}, which is outside the range of {2}",
                     path, decode(kind, elementBytes, getBits(misfit)),
                     getName(type));
  return llvm::Error::success();
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

llvm::Error mlir::swa::writeNpy(StringRef path, const HostArray &array) {
  ElementType type = array.getType();
  bool widens = type < ElementType::F32 && type != ElementType::F16;
  std::string header = llvm::formatv(
      "{{'descr': '<{0}{1}', 'fortran_order': False, 'shape': ({2}{3}), }",
      isFloat(type) ? 'f' : 'i', widens ? 4 : getBytes(type),
      llvm::iterator_range(array.getSizes()),
      array.getSizes().size() == 1 ? "," : "");
  // The data starts at a multiple of 64 bytes.
  size_t prefix = kMagic.size() + 4;
  header.resize(llvm::alignTo(prefix + header.size() + 1, 64) - prefix, ' ');
  header.back() = '\n';

  return llvm::writeToOutput(path, [&](raw_ostream &os) {
    llvm::support::endian::Writer writer(os, llvm::endianness::little);
    os << kMagic << '\1' << '\0';
    writer.write<uint16_t>(header.size());
    os << header;
    for (int64_t index : llvm::seq(array.getNumElements())) {
      int64_t offset = array.getOffset(index);
      if (widens)
        writer.write<float>(array.load(offset));
      else
        os.write(array.getAddress(offset), getBytes(type));
    }
    return llvm::Error::success();
  });
}
