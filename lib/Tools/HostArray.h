//===- HostArray.h - Arrays in the memory of swa-run ------------*- C++ -*-===//

#ifndef SWA_LIB_TOOLS_HOSTARRAY_H
#define SWA_LIB_TOOLS_HOSTARRAY_H

#include "swa/Execution/ElementType.h"
#include "swa/Runtime/Argument.h"

#include "llvm/Support/Error.h"
#include "llvm/Support/Memory.h"

namespace mlir::swa {

/// Reads the element at `address`.
double loadElement(ElementType type, const void *address);
/// Writes `value`, rounded to the nearest even if the type is a float.
void storeElement(ElementType type, void *address, double value);

/// The precision and range of a float type.
class FloatFormat {
public:
  explicit FloatFormat(ElementType type);

  /// The distance from 1 to the next number.
  double getEpsilon() const { return epsilon; }
  /// The distance from the finite `value` to the next number away from zero.
  double getUlp(double value) const;
  /// The nearest number of the type, or an infinity beyond its range.
  double round(double value) const;

private:
  double epsilon, smallestNormal, largest;
};

/// A strided array that owns its memory. Offsets and strides count elements.
class HostArray {
public:
  /// An array of zeros. Strides are not negative.
  static llvm::Expected<HostArray>
  create(ElementType type, ArrayRef<int64_t> sizes, ArrayRef<int64_t> strides);

  ElementType getType() const { return type; }
  ArrayRef<int64_t> getSizes() const { return sizes; }
  ArrayRef<int64_t> getStrides() const { return strides; }
  int64_t getNumElements() const;

  /// From the first element to the last, gaps included.
  MutableArrayRef<char> getStorage() const {
    return {static_cast<char *>(memory.base()), storageBytes};
  }
  char *getAddress(int64_t offset) const {
    return getStorage().data() + offset * elementBytes;
  }
  /// The offset of the element that is number `index` in row-major order.
  int64_t getOffset(int64_t index) const;

  double load(int64_t offset) const {
    return loadElement(type, getAddress(offset));
  }
  void store(int64_t offset, double value) const {
    storeElement(type, getAddress(offset), value);
  }
  /// Reads `values.size()` elements, `stride` apart.
  void loadRow(int64_t offset, int64_t stride,
               MutableArrayRef<double> values) const;

  /// The array as an argument, if its storage were at `data`.
  SwaArgument getArgument(void *data) const;

private:
  HostArray() = default;

  ElementType type;
  unsigned elementBytes;
  SmallVector<int64_t> sizes, strides;
  size_t storageBytes;
  llvm::sys::OwningMemoryBlock memory;
};

} // namespace mlir::swa

#endif // SWA_LIB_TOOLS_HOSTARRAY_H
