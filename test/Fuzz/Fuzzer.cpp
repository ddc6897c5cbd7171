//===- Fuzzer.cpp - Arbitrary bytes for what we parse ourselves -----------===//
//
// The first bytes of an input choose its reader, as they do for a user's file.
// See scripts/fuzz.
//
//===----------------------------------------------------------------------===//

#include "../../lib/Tools/Npy.h"

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/WG/IR/WG.h"
#include "swa/Runtime/Artifact.h"
#include "swa/Runtime/KernelParameters.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/Endian.h"

#include <zlib.h>

using namespace mlir;
using namespace mlir::swa;

namespace {
struct NoEncoder final : ::swa::TensorMapEncoder {
  ::swa::Status encode(const ::swa::TensorView &, void *) const override {
    return {};
  }
  void *getZeros() const override { return nullptr; }
};
} // namespace

/// Mends the length and the checksum, or no mutation would get past them.
static void readArtifact(std::string bytes) {
  constexpr size_t kChecksum = 16, kLength = 20, kBody = 28;
  if (bytes.size() >= kBody) {
    size_t size = bytes.size() - kBody;
    llvm::support::endian::write32le(
        &bytes[kChecksum],
        crc32_z(0, reinterpret_cast<const Bytef *>(&bytes[kBody]), size));
    llvm::support::endian::write64le(&bytes[kLength], size);
  }
  ::swa::Artifact artifact;
  if (::swa::Artifact::read(bytes, artifact).failed())
    return;

  std::vector<SwaArgument> arguments;
  alignas(16) static char somewhere;
  for (const ::swa::ArgumentRules::Argument &rule : artifact.rules.arguments) {
    SwaArgument &argument = arguments.emplace_back();
    argument.data = &somewhere;
    argument.elementBytes = static_cast<int32_t>(rule.elementBytes);
    for (const ::swa::ArgumentRules::Dimension &dim : rule.dims) {
      argument.sizes[argument.rank] = dim.size < 0 ? 2 : dim.size;
      argument.strides[argument.rank++] = dim.stride < 0 ? 64 : dim.stride;
    }
  }
  if (artifact.rules.check(arguments).failed())
    return;
  for (const ::swa::KernelLaunch &launch : artifact.plan)
    (void)::swa::KernelParameters().pack(launch, arguments, NoEncoder());
}

static llvm::Error readNpy(StringRef bytes) {
  llvm::Expected<NpyFile> file =
      NpyFile::read(llvm::MemoryBuffer::getMemBufferCopy(bytes));
  if (!file || file->getShape().size() > SWA_MAX_RANK)
    return file.takeError();
  SmallVector<int64_t> strides(file->getShape().size(), 1);
  for (ElementType type : {ElementType::BF16, ElementType::I32}) {
    llvm::Expected<HostArray> array =
        HostArray::create(type, file->getShape(), strides);
    llvm::consumeError(array ? file->copyTo(*array) : array.takeError());
  }
  return llvm::Error::success();
}

/// What parses must print as text that parses to the same.
static void readAttribute(const std::string &text) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<SWADialect, wg::WGDialect>();
  context.getDiagEngine().registerHandler([](Diagnostic &) {});
  Attribute attribute = parseAttribute(text, &context);
  if (!attribute)
    return;
  std::string printed;
  llvm::raw_string_ostream(printed) << attribute;
  if (parseAttribute(printed, &context) != attribute)
    llvm::report_fatal_error("does not read back: " + Twine(printed));
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  StringRef bytes(data, size);
  if (bytes.starts_with("swa"))
    readArtifact(bytes.str());
  else if (bytes.starts_with("#swa.") || bytes.starts_with("#wg."))
    readAttribute(bytes.str());
  else
    llvm::consumeError(readNpy(bytes));
  return 0;
}
