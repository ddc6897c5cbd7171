//===- Source.cpp - The input file of a tool ------------------------------===//

#include "Source.h"

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Execution/Compile.h"
#include "swa/Execution/Errors.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::swa;
namespace cl = llvm::cl;

static constexpr StringLiteral kReferenceAttr = "swa.reference";

SourceOptions::SourceOptions(cl::OptionCategory &category)
    : path(cl::Positional, cl::Required, cl::desc("FILE.mlir"),
           cl::cat(category)),
      entry("entry", cl::value_desc("name"),
            cl::desc("The function, if several are public"), cl::cat(category)),
      reference("reference", cl::value_desc("name"),
                cl::desc("A function of the same type whose whole op says what "
                         "the entry computes"),
                cl::cat(category)) {}

int mlir::swa::reportError(llvm::Error error) {
  llvm::outs().flush();
  llvm::WithColor::error() << llvm::toString(std::move(error)) << "\n";
  return EXIT_FAILURE;
}

Source::Source(const SourceOptions &options)
    : options(options), context(createContext()),
      handler(sourceMgr, context.get()) {}

std::unique_ptr<Source> Source::read(const SourceOptions &options) {
  std::string message;
  if (auto text = openInputFile(options.path, &message))
    return parse(options, std::move(text));
  reportError(llvm::createStringError(message));
  return nullptr;
}

std::unique_ptr<Source> Source::reparse() const {
  return parse(options,
               llvm::MemoryBuffer::getMemBuffer(
                   *sourceMgr.getMemoryBuffer(sourceMgr.getMainFileID())));
}

std::unique_ptr<Source>
Source::parse(const SourceOptions &options,
              std::unique_ptr<llvm::MemoryBuffer> text) {
  std::unique_ptr<Source> source(new Source(options));
  source->sourceMgr.AddNewSourceBuffer(std::move(text), SMLoc());
  source->module =
      parseSourceFile<ModuleOp>(source->sourceMgr, source->getContext());
  if (!source->module || failed(source->findFunctions()))
    return nullptr;
  return source;
}

/// The name of the reference that `func` carries, or an empty one.
static StringRef getReferenceName(func::FuncOp func) {
  auto symbol = func->getAttrOfType<FlatSymbolRefAttr>(kReferenceAttr);
  return symbol ? symbol.getValue() : "";
}

LogicalResult Source::findFunctions() {
  auto lookUp = [&](StringRef name, StringRef role) {
    auto func = module->lookupSymbol<func::FuncOp>(name);
    if (!func)
      module->emitError() << "the " << role << " is '" << name
                          << "', but no function has that name";
    return func;
  };

  if (options.entry.empty()) {
    auto all = llvm::to_vector(module->getOps<func::FuncOp>());
    auto candidates = llvm::filter_to_vector(all, [&](func::FuncOp func) {
      return func.isPublic() && func.getName() != options.reference &&
             !llvm::is_contained(llvm::map_range(all, getReferenceName),
                                 func.getName());
    });
    if (candidates.size() != 1)
      return module->emitError()
             << "the file has " << candidates.size()
             << " public functions; expected one, or a name in --entry";
    entry = candidates.front();
  } else if (entry = lookUp(options.entry, "entry"); !entry) {
    return failure();
  }

  if (entry->hasAttr(kReferenceAttr) && getReferenceName(entry).empty())
    return entry.emitOpError() << "has '" << kReferenceAttr << "' "
                               << entry->getAttr(kReferenceAttr)
                               << "; expected a symbol such as @name";
  StringRef name = options.reference.empty() ? getReferenceName(entry)
                                             : options.reference.getValue();
  reference = name.empty() ? entry : lookUp(name, "reference");
  if (!reference)
    return failure();
  if (reference.getArgumentTypes() != entry.getArgumentTypes())
    return reference.emitOpError()
           << "is the reference and takes " << reference.getArgumentTypes()
           << "; expected " << entry.getArgumentTypes()
           << ", as the entry does";
  return success();
}

static LogicalResult pinSchedule(func::FuncOp func, StringRef fields) {
  bool isForQueries = fields.consume_front("dq:");
  bool isForKeys = !isForQueries && fields.consume_front("dk:");
  std::string text = ("#swa.schedule<" + fields + ">").str();
  llvm::Expected<ScheduleAttr> parsed = [&]() -> llvm::Expected<ScheduleAttr> {
    DiagnosticCollector diagnostics(func.getContext());
    if (Attribute attr = parseAttribute(text, func.getContext()))
      return cast<ScheduleAttr>(attr);
    return makeError("--schedule is '{0}': {1}", fields,
                     diagnostics.getMessages());
  }();
  FailureOr<ScheduleAttr> schedule =
      emitIfError(func.getLoc(), std::move(parsed));
  if (failed(schedule))
    return failure();
  bool found = false;
  StringRef name = isForQueries || isForKeys
                       ? AttentionBackwardOp::getOperationName()
                       : AttentionOp::getOperationName();
  func.walk([&](Operation *op) {
    if (isa<DecodeOp>(op) ? isForQueries || isForKeys
                          : op->getName().getStringRef() != name)
      return;
    op->setAttr(isForKeys ? "key_schedule" : "schedule", *schedule);
    found = true;
  });
  if (!found)
    return func.emitOpError()
           << "has no '" << name << "' for --schedule to pin";
  return success();
}

FailureOr<func::FuncOp> Source::isolateEntry(StringRef schedule) {
  reference = nullptr;
  entry.setPublic();
  auto functions = llvm::to_vector(module->getOps<func::FuncOp>());
  for (func::FuncOp func : functions)
    func->removeAttr(kReferenceAttr);
  for (func::FuncOp func : functions)
    if (func != entry && func.symbolKnownUseEmpty(*module))
      func.erase();
  if (!schedule.empty() && failed(pinSchedule(entry, schedule)))
    return failure();
  return entry;
}
