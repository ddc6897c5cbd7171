//===- Files.cpp - Files, from inside another's process -------------------===//

#include "swa/Execution/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir;
namespace fs = llvm::sys::fs;

llvm::Expected<std::string> mlir::swa::readFile(const Twine &path) {
  // Not mapped: a mapping faults if someone truncates the file.
  auto buffer = llvm::MemoryBuffer::getFileAsStream(path);
  if (!buffer)
    return llvm::createFileError(path, buffer.getError());
  return (*buffer)->getBuffer().str();
}

llvm::Error mlir::swa::writeFile(const Twine &path, StringRef bytes) {
  int descriptor = -1;
  SmallString<128> partial;
  std::error_code code =
      fs::createUniqueFile(path + ".%%%%%%%%.partial", descriptor, partial);
  if (code)
    return llvm::createFileError(path, code);

  llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  os << bytes;
  os.close();
  code = os.has_error() ? os.error() : fs::rename(partial, path);
  os.clear_error();
  if (!code)
    return llvm::Error::success();
  // The first error is the one to report.
  std::ignore = fs::remove(partial);
  return llvm::createFileError(path, code);
}
