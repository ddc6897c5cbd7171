//===- CompileMain.cpp - swa-compile --------------------------------------===//

#include "Source.h"

#include "swa/Execution/Compile.h"
#include "swa/Explain/Picture.h"
#include "swa/Explain/Trace.h"
#include "swa/Tools/Tools.h"

#include "llvm/Support/InitLLVM.h"

using namespace mlir;
using namespace mlir::swa;
namespace cl = llvm::cl;

namespace {
enum class Format : uint8_t { PTX, Cubin, Artifact, SVG };

struct Options {
  cl::OptionCategory category{"Options of swa-compile"};
  SourceOptions source{category};
  cl::opt<std::string> chip{"chip", cl::desc("The chip to compile for"),
                            cl::init(getChosenChip(kDefaultChip).str()),
                            cl::cat(category)};
  cl::opt<Format> format{
      "emit", cl::desc("What to write"),
      cl::values(clEnumValN(Format::PTX, "ptx", "PTX text (the default)"),
                 clEnumValN(Format::Cubin, "cubin", "machine code from ptxas"),
                 clEnumValN(Format::Artifact, "artifact",
                            "a cubin and how to launch it"),
                 clEnumValN(Format::SVG, "svg",
                            "a picture of the mask and its tiles")),
      cl::cat(category)};
  cl::opt<std::string> schedule{"schedule", cl::value_desc("field=value,..."),
                                cl::desc("Pin these fields of the schedule"),
                                cl::cat(category)};
  cl::opt<unsigned> qLen{"q-len", cl::desc("Queries in the picture"),
                         cl::cat(category)};
  cl::opt<unsigned> kvLen{"kv-len", cl::desc("Keys in the picture"),
                          cl::cat(category)};
  cl::opt<std::string> output{"o", cl::value_desc("file"),
                              cl::desc("Where to write it"), cl::init("-"),
                              cl::cat(category)};
  cl::opt<bool> verbose{"v", cl::desc("Print the report of ptxas"),
                        cl::cat(category)};
};
} // namespace

static FailureOr<std::string> draw(func::FuncOp func, const Options &options) {
  FailureOr<AttentionOp> op =
      scheduleAttention(func->getParentOfType<ModuleOp>(), options.chip);
  if (failed(op))
    return failure();
  auto getLength = [&](Value array) -> std::optional<int64_t> {
    int64_t size =
        cast<ShapedType>(array.getType()).getDimSize(op->getLengthDim(array));
    return ShapedType::isStatic(size) ? std::optional(size) : std::nullopt;
  };
  std::optional<int64_t> qLen =
      options.qLen.getNumOccurrences() ? options.qLen : getLength(op->getQ());
  std::optional<int64_t> kvLen =
      options.kvLen.getNumOccurrences() ? options.kvLen : getLength(op->getK());
  PictureSizes sizes{
      qLen.value_or(kvLen.value_or(getTellingLength(op->getMask()))), 0};
  sizes.kvLen = kvLen.value_or(sizes.qLen);
  if (int64_t longest = std::max(sizes.qLen, sizes.kvLen);
      longest > kMaxPosition)
    return op->emitError() << "the picture's length is " << longest
                           << "; expected 0 to " << kMaxPosition;
  FailureOr<Picture> picture = drawTiles(*op, sizes);
  if (failed(picture))
    return failure();
  return std::move(picture->svg);
}

static FailureOr<std::string> emit(func::FuncOp func, const Options &options) {
  switch (options.format.getValue()) {
  case Format::PTX:
    return compileToPTX(func, options.chip);
  case Format::Cubin: {
    FailureOr<Cubin> cubin = compileToCubin(func, options.chip);
    if (failed(cubin))
      return failure();
    if (options.verbose)
      llvm::errs() << cubin->log;
    return std::move(cubin->image);
  }
  case Format::Artifact:
    return compileToArtifact(func, options.chip);
  case Format::SVG:
    return draw(func, options);
  }
  llvm_unreachable("unknown format");
}

int swaCompileMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv, "Compiles a function for a GPU\n");

  std::unique_ptr<Source> source = Source::read(options.source);
  if (!source)
    return EXIT_FAILURE;
  FailureOr<func::FuncOp> entry = source->isolateEntry(options.schedule);
  if (failed(entry))
    return EXIT_FAILURE;
  FailureOr<std::string> bytes = emit(*entry, options);
  if (failed(bytes))
    return EXIT_FAILURE;
  if (llvm::Error error =
          llvm::writeToOutput(options.output, [&](raw_ostream &os) {
            os << *bytes;
            return llvm::Error::success();
          }))
    return reportError(std::move(error));
  return EXIT_SUCCESS;
}
