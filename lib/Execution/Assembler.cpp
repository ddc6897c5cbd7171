//===- Assembler.cpp - From PTX to a cubin --------------------------------===//

#include "swa/Execution/Assembler.h"

#include "swa/Execution/Errors.h"
#include "swa/Execution/Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::swa;
namespace fs = llvm::sys::fs;

SmallVector<StringRef> Cubin::getSlowdowns() const {
  SmallVector<StringRef> lines;
  for (StringRef line : llvm::split(log, '\n'))
    if (line.contains("(C75") || (line.contains("bytes spill stores") &&
                                  !line.contains(" 0 bytes spill stores")))
      lines.push_back(line.trim());
  return lines;
}

static std::string getLibraryPath() {
  Dl_info info{};
  dladdr(reinterpret_cast<void *>(&getLibraryPath), &info);
  return info.dli_fname;
}

llvm::Expected<std::string> mlir::swa::findAssembler() {
  if (auto chosen = llvm::sys::Process::GetEnv("SWA_PTXAS")) {
    if (!fs::can_execute(*chosen))
      return makeError("SWA_PTXAS is '{0}'; expected the path of ptxas",
                       *chosen);
    return *chosen;
  }
  // A build tree links it beside the tools. In site-packages, NVIDIA's package
  // lies beside ours.
  SmallString<128> library;
  std::ignore = fs::real_path(getLibraryPath(), library);
  for (const char *relative : {"/../bin/ptxas", "/../../nvidia/cu13/bin/ptxas"})
    if (std::string path =
            (llvm::sys::path::parent_path(library) + relative).str();
        fs::can_execute(path))
      return path;
  if (llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName("ptxas"))
    return *path;
  return makeError("ptxas is not on PATH; install the Python package "
                   "nvidia-cuda-nvcc, or set SWA_PTXAS");
}

llvm::Expected<Cubin> mlir::swa::assemble(StringRef ptx, StringRef chip) {
  llvm::Expected<std::string> ptxas = findAssembler();
  if (!ptxas)
    return ptxas.takeError();

  SmallString<128> folder;
  if (std::error_code code = fs::createUniqueDirectory("swa", folder))
    return makeError("cannot make a temporary folder for ptxas: {0}",
                     code.message());
  llvm::scope_exit remove(
      [&] { std::ignore = fs::remove_directories(folder); });
  std::string input = (folder + "/kernel.ptx").str();
  std::string output = (folder + "/kernel.cubin").str();
  std::string log = (folder + "/log").str();
  if (llvm::Error error = writeFile(input, ptx))
    return error;

  std::string failure;
  int exitCode = llvm::sys::ExecuteAndWait(
      *ptxas, {*ptxas, "-v", "--gpu-name", chip, input, "-o", output},
      /*Env=*/std::nullopt, {StringRef(), StringRef(log), StringRef(log)},
      /*SecondsToWait=*/0, /*MemoryLimit=*/0, &failure);
  if (exitCode < 0)
    return makeError("{0} did not finish: {1}", *ptxas, failure);

  Cubin cubin;
  if (llvm::Error error = readFile(log).moveInto(cubin.log))
    return error;
  if (exitCode != 0)
    return makeError("{0} failed: {1}", *ptxas, StringRef(cubin.log).trim());
  if (llvm::Error error = readFile(output).moveInto(cubin.image))
    return error;
  return cubin;
}
