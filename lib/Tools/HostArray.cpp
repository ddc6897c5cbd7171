//===- HostArray.cpp - Arrays in the memory of swa-run --------------------===//

#include "HostArray.h"

#include "swa/Execution/Errors.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Endian.h"

#include <bit>
#include <cmath>
#include <cstring>

#include <unistd.h>

using namespace mlir;
using namespace mlir::swa;
using llvm::APFloat;

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

static const llvm::fltSemantics &getSemantics(ElementType type) {
  switch (type) {
  case ElementType::F8E4M3FN:
    return APFloat::Float8E4M3FN();
  case ElementType::F8E5M2:
    return APFloat::Float8E5M2();
  case ElementType::F16:
    return APFloat::IEEEhalf();
  case ElementType::BF16:
    return APFloat::BFloat();
  case ElementType::F32:
    return APFloat::IEEEsingle();
  default:
    return APFloat::IEEEdouble();
  }
}

/// The value of each bit pattern of a narrow float type.
template <ElementType type, typename Bits>
static const std::vector<float> &getValues() {
  static const std::vector<float> values = [] {
    constexpr unsigned kWidth = 8 * sizeof(Bits);
    std::vector<float> values(1u << kWidth);
    for (auto [bits, value] : llvm::enumerate(values))
      value = APFloat(getSemantics(type), APInt(kWidth, bits)).convertToFloat();
    return values;
  }();
  return values;
}

template <typename Stored, typename Decode = std::identity>
static void loadAs(const char *address, int64_t stride,
                   MutableArrayRef<double> values, Decode decode = {}) {
  for (double &value : values) {
    Stored stored;
    std::memcpy(&stored, address, sizeof stored);
    value = decode(stored);
    address += stride * sizeof stored;
  }
}

template <ElementType type, typename Bits>
static void loadNarrow(const char *address, int64_t stride,
                       MutableArrayRef<double> values) {
  const float *table = getValues<type, Bits>().data();
  loadAs<Bits>(address, stride, values, [&](Bits bits) { return table[bits]; });
}

static void loadElements(ElementType type, const char *address, int64_t stride,
                         MutableArrayRef<double> values) {
  using enum ElementType;
  switch (type) {
  case F8E4M3FN:
    return loadNarrow<F8E4M3FN, uint8_t>(address, stride, values);
  case F8E5M2:
    return loadNarrow<F8E5M2, uint8_t>(address, stride, values);
  case F16:
    return loadNarrow<F16, uint16_t>(address, stride, values);
  case BF16:
    return loadNarrow<BF16, uint16_t>(address, stride, values);
  case F32:
    return loadAs<float>(address, stride, values);
  case F64:
    return loadAs<double>(address, stride, values);
  case I8:
    return loadAs<int8_t>(address, stride, values);
  case I16:
    return loadAs<int16_t>(address, stride, values);
  case I32:
    return loadAs<int32_t>(address, stride, values);
  case I64:
    return loadAs<int64_t>(address, stride, values);
  }
}

double mlir::swa::loadElement(ElementType type, const void *address) {
  double value = 0;
  loadElements(type, static_cast<const char *>(address), 0, value);
  return value;
}

void mlir::swa::storeElement(ElementType type, void *address, double value) {
  uint64_t bits = 0;
  if (isFloat(type)) {
    APFloat number(value);
    bool inexact = false;
    number.convert(getSemantics(type), APFloat::rmNearestTiesToEven, &inexact);
    bits = number.bitcastToAPInt().getZExtValue();
  } else {
    bits = static_cast<int64_t>(value);
  }
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(address, &bits, getBytes(type));
}

FloatFormat::FloatFormat(ElementType type) {
  const llvm::fltSemantics &semantics = getSemantics(type);
  int precision = APFloat::semanticsPrecision(semantics);
  epsilon = std::ldexp(1.0, 1 - precision);
  smallestNormal = APFloat::getSmallestNormalized(semantics).convertToDouble();
  largest = APFloat::getLargest(semantics).convertToDouble();
}

double FloatFormat::getUlp(double value) const {
  constexpr uint64_t kExponent = uint64_t{0x7ff} << 52;
  auto power =
      std::bit_cast<double>(std::bit_cast<uint64_t>(value) & kExponent);
  return std::max(power, smallestNormal) * epsilon;
}

double FloatFormat::round(double value) const {
  if (!std::isfinite(value))
    return value;
  double ulp = getUlp(value), rounded = std::rint(value / ulp) * ulp;
  return std::abs(rounded) > largest ? value * HUGE_VAL : rounded;
}

//===----------------------------------------------------------------------===//
// HostArray
//===----------------------------------------------------------------------===//

llvm::Expected<HostArray> HostArray::create(ElementType type,
                                            ArrayRef<int64_t> sizes,
                                            ArrayRef<int64_t> strides) {
  HostArray array;
  array.type = type;
  array.elementBytes = getBytes(type);
  array.sizes.assign(sizes);
  array.strides.assign(strides);

  uint64_t span = 1;
  for (auto [size, stride] : llvm::zip_equal(sizes, strides))
    span = llvm::SaturatingMultiplyAdd<uint64_t>(size - 1, stride, span);
  array.storageBytes =
      llvm::is_contained(sizes, 0)
          ? 0
          : llvm::SaturatingMultiply<uint64_t>(span, array.elementBytes);

  uint64_t available = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::error_code code = std::make_error_code(std::errc::not_enough_memory);
  using llvm::sys::Memory;
  if (array.storageBytes <= available)
    array.memory = llvm::sys::OwningMemoryBlock(Memory::allocateMappedMemory(
        array.storageBytes, nullptr, Memory::MF_READ | Memory::MF_WRITE, code));
  if (code)
    return makeError("an array of {0:$[x]} {1} does not fit in memory",
                     llvm::iterator_range(sizes), getName(type));
  return array;
}

int64_t HostArray::getNumElements() const { return llvm::product_of(sizes); }

int64_t HostArray::getOffset(int64_t index) const {
  int64_t offset = 0;
  for (auto [size, stride] : llvm::reverse(llvm::zip_equal(sizes, strides))) {
    offset += index % size * stride;
    index /= size;
  }
  return offset;
}

void HostArray::loadRow(int64_t offset, int64_t stride,
                        MutableArrayRef<double> values) const {
  loadElements(type, getAddress(offset), stride, values);
}

SwaArgument HostArray::getArgument(void *data) const {
  SwaArgument argument{};
  argument.data = data;
  argument.elementBytes = elementBytes;
  argument.rank = sizes.size();
  llvm::copy(sizes, argument.sizes);
  llvm::copy(strides, argument.strides);
  return argument;
}
