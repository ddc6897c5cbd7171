//===- DiskCache.cpp - Compiled code kept between processes ---------------===//

#include "swa/Execution/DiskCache.h"

#include "swa/CPU/CPU.h"
#include "swa/Execution/Errors.h"
#include "swa/Execution/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <link.h>

using namespace mlir;
using namespace mlir::swa;
namespace fs = llvm::sys::fs;

/// The linker's name for the header of the library that this code is in.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

/// The notes of this library, which hold the linker's hash of its contents.
/// They are read from memory, since an upgrade may have replaced the file.
static std::string getBuildId() {
  const auto *base = reinterpret_cast<const char *>(&__ehdr_start);
  const auto *segments =
      reinterpret_cast<const ElfW(Phdr) *>(base + __ehdr_start.e_phoff);
  std::string notes;
  for (const ElfW(Phdr) &segment : ArrayRef(segments, __ehdr_start.e_phnum))
    if (segment.p_type == PT_NOTE)
      notes.append(base + segment.p_vaddr, segment.p_memsz);
  return notes;
}

/// What turns the compiler's output into the target's instructions.
static llvm::Expected<std::string> describeBackend(const Target &target) {
  if (target.kind == Target::Kind::CPU)
    return describeHostCPU();
  llvm::Expected<std::string> ptxas = findAssembler();
  if (!ptxas)
    return ptxas;
  // Asking it for its version would take longer than the rest of a hit.
  fs::file_status file;
  if (std::error_code code = fs::status(*ptxas, file))
    return llvm::createFileError(*ptxas, code);
  return llvm::formatv("{0} {1} {2} {3}", target.chip, target.getArchitecture(),
                       file.getSize(),
                       llvm::sys::toTimeT(file.getLastModificationTime()))
      .str();
}

static constexpr size_t kHashDigits = 40;

static std::string hash(ArrayRef<StringRef> parts) {
  llvm::BLAKE3 hasher;
  for (StringRef part : parts) {
    hasher.update(std::to_string(part.size()) + ":");
    hasher.update(part);
  }
  return llvm::toHex(hasher.final<kHashDigits / 2>(), /*LowerCase=*/true);
}

static std::optional<std::string> getFolder() {
  std::optional<std::string> chosen =
      llvm::sys::Process::GetEnv("SWA_CACHE_DIR");
  if (chosen && !chosen->empty())
    return chosen;
  SmallString<128> folder;
  // The XDG rules say to ignore a path that is not absolute.
  if (!llvm::sys::path::cache_directory(folder) ||
      !llvm::sys::path::is_absolute(folder))
    return std::nullopt;
  return (folder + "/swa").str();
}

static std::optional<std::string> readEntry(StringRef folder, StringRef key) {
  std::optional<std::string> entry =
      llvm::expectedToOptional(readFile(folder + "/" + key));
  if (!entry)
    return std::nullopt;
  StringRef code = StringRef(*entry).substr(kHashDigits);
  if (!entry->starts_with(hash({key, code})))
    return std::nullopt;
  return code.str();
}

static void writeEntry(StringRef folder, StringRef key, StringRef code) {
  // Entries are run, so nobody else may write them.
  if (!fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all))
    llvm::consumeError(
        writeFile(folder + "/" + key, hash({key, code}) + code.str()));
}

FailureOr<std::unique_ptr<Executable>>
mlir::swa::compileCached(func::FuncOp func, const Target &target) {
  std::optional<std::string> folder = getFolder();
  if (!folder || target.kind == Target::Kind::Simulator)
    return compile(func, target);

  Location loc = func.getLoc();
  FailureOr<std::string> backend = emitIfError(loc, describeBackend(target));
  if (failed(backend))
    return failure();
  std::string ir;
  llvm::raw_string_ostream(ir) << *func->getParentOp();
  std::string key = hash({getBuildId(), *backend, func.getName(), ir});

  std::optional<std::string> code = readEntry(*folder, key);
  if (!code) {
    code = compileToCode(func, target);
    if (!code)
      return failure();
    writeEntry(*folder, key, *code);
  }
  return emitIfError(loc, loadCode(*code, target));
}
