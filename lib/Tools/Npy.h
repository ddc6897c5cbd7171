//===- Npy.h - NumPy's file format ------------------------------*- C++ -*-===//

#ifndef SWA_LIB_TOOLS_NPY_H
#define SWA_LIB_TOOLS_NPY_H

#include "HostArray.h"

#include "llvm/Support/MemoryBuffer.h"

namespace mlir::swa {

/// A `.npy` file of floats or integers: format 1 to 3, either byte order, C or
/// Fortran order.
class NpyFile {
public:
  static llvm::Expected<NpyFile> open(StringRef path);
  static llvm::Expected<NpyFile>
  read(std::unique_ptr<llvm::MemoryBuffer> bytes);

  ArrayRef<int64_t> getShape() const { return shape; }

  /// Fills `array`, which has the file's shape. Floats are rounded to its type;
  /// a value that the type cannot hold is an error. Elements of a type that
  /// NumPy lacks, as `ml_dtypes` saves them, are taken as bits.
  llvm::Error copyTo(const HostArray &array) const;

private:
  NpyFile() = default;
  llvm::Error parse();
  llvm::Error parseHeader(StringRef header);

  std::unique_ptr<llvm::MemoryBuffer> buffer;
  StringRef descr, data;
  SmallVector<int64_t> shape;
  bool isFortranOrder = false;
  /// NumPy's letter for the kind of element.
  char kind = 0;
  unsigned elementBytes = 0;
};

/// Writes `array` to `path`, whole or not at all. Floats that NumPy lacks
/// become float32.
llvm::Error writeNpy(StringRef path, const HostArray &array);

} // namespace mlir::swa

#endif // SWA_LIB_TOOLS_NPY_H
