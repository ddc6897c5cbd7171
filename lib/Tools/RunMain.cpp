//===- RunMain.cpp - swa-run ----------------------------------------------===//

#include "Npy.h"
#include "Runner.h"
#include "Source.h"
#include "Verdict.h"

#include "swa/CPU/Threads.h"
#include "swa/Dialect/SWA/IR/SWA.h"

#include "swa/Execution/Errors.h"
#include "swa/Runtime/Device.h"
#include "swa/Tools/Tools.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Parallel.h"

using namespace mlir;
using namespace mlir::swa;
using llvm::outs;
namespace cl = llvm::cl;

namespace {
enum class TargetChoice : uint8_t { Auto, GPU, Simulator, CPU };

struct Options {
  cl::OptionCategory category{"Options of swa-run"};
  cl::cat cat{category};
  SourceOptions source{category};

  cl::opt<TargetChoice> target{
      "target", cl::desc("Where to run"),
      cl::values(
          clEnumValN(TargetChoice::Auto, "auto",
                     "the GPU if it can, else the CPU (the default)"),
          clEnumValN(TargetChoice::GPU, "gpu", "the first visible GPU"),
          clEnumValN(TargetChoice::Simulator, "sim",
                     "the GPU's kernels, on the simulator"),
          clEnumValN(TargetChoice::CPU, "cpu", "this machine's processor")),
      cat};
  cl::opt<std::string> chip{
      "chip", cl::desc("The chip to compile for, on the GPU or the simulator"),
      cat};
  cl::opt<Completion> completion{
      "sim-completion", cl::desc("When the simulator completes copies"),
      cl::values(clEnumValN(Completion::Late, "late",
                            "as late as it may (the default)"),
                 clEnumValN(Completion::Early, "early", "at once")),
      cat};
  cl::opt<unsigned> multiprocessors{
      "sim-multiprocessors", cl::desc("How many the simulated GPU has"),
      cl::init(SimulatorOptions().multiprocessors), cat};
  cl::opt<unsigned> threads{
      "threads", cl::desc("Threads of the CPU target (default: one per CPU)"),
      cat};
  cl::list<std::string> schedules{
      "schedule", cl::value_desc("field=value,..."),
      cl::desc("Pin these fields of the schedule; repeat to try several"), cat};

  cl::list<std::string> sizes{"sizes", cl::value_desc("name=size,..."),
                              cl::desc("Dynamic sizes, such as q_len=1000"),
                              cl::CommaSeparated, cat};
  cl::list<std::string> values{
      "set", cl::value_desc("name=value,..."),
      cl::desc("The value of a scalar, or the entries of an array"), cat};
  cl::list<std::string> inputs{"input", cl::value_desc("name=file.npy"),
                               cl::desc("Read an array from a file"), cat};
  cl::list<std::string> outputs{"output", cl::value_desc("name=file.npy"),
                                cl::desc("Write an array after the run"), cat};
  cl::opt<MemoryOrder> order{
      "order", cl::desc("How arrays with dynamic strides lie in memory"),
      cl::values(
          clEnumValN(MemoryOrder::BSHD, "bshd", "heads are adjacent"),
          clEnumValN(MemoryOrder::BHSD, "bhsd", "positions are adjacent")),
      cat};
  cl::opt<uint64_t> seed{"seed", cl::desc("Seed of the random inputs"), cat};
  cl::opt<double> gain{"gain",
                       cl::desc("Standard deviation of queries and keys"),
                       cl::init(1), cat};
  cl::opt<bool> poison{
      "poison", cl::desc("Put NaN in keys and values that no row sees"), cat};

  cl::opt<bool> verify{"verify", cl::desc("Compare with a float64 reference"),
                       cat};
  cl::opt<unsigned> verifyRows{
      "verify-rows",
      cl::desc("How many rows to compare; 0 for all (default: as many as take "
               "about a second)"),
      cat};
  cl::opt<bool> bench{"bench", cl::desc("Time a call"), cat};
  cl::opt<unsigned> timeout{"timeout", cl::value_desc("seconds"),
                            cl::desc("Give up on a GPU that is busy this long"),
                            cl::init(60), cat};
};

/// The entry, compiled under one schedule.
struct Candidate {
  /// Null if it did not compile.
  std::unique_ptr<Executable> executable;
  double milliseconds = 0;
  /// The diagnostics, where they are not printed as they come.
  std::string messages;
};

/// The arguments of the entry and what it should make of them. All candidates
/// are tried on one experiment.
class Experiment {
public:
  Experiment(const Options &options, Signature signature)
      : options(options), signature(std::move(signature)) {}

  LogicalResult prepare(func::FuncOp reference);
  llvm::Error place(const Target &target, bool hasHostCode);

  /// Each prints a report, and returns whether the results were right.
  llvm::Expected<bool> tryInFull(const Candidate &candidate);
  bool tryInOneLine(const Candidate &candidate, StringRef label);

private:
  llvm::Error findOutputs();
  void computeExpected(raw_ostream &os);
  double verify(raw_ostream &os);
  llvm::Error bench(const Executable &executable);

  const Options &options;
  Signature signature;
  Arguments arguments;
  /// The arrays to write, with their paths.
  SmallVector<std::pair<const HostArray *, StringRef>> outputs;
  SmallVector<std::unique_ptr<Reference>> references;
  Work work;
  /// Computed after the first run, since an op may read what another wrote.
  std::optional<std::vector<std::pair<ExpectedRows, ElementType>>> expected;
  std::unique_ptr<Runner> runner;
};
} // namespace

llvm::Error Experiment::findOutputs() {
  for (StringRef option : options.outputs) {
    auto [name, path] = option.split('=');
    llvm::Expected<unsigned> number = findParameter(signature, name, "output");
    if (!number)
      return number.takeError();
    HostArgument &argument = arguments.values[*number];
    if (!argument.array || path.empty())
      return makeError("--output is '{0}'; expected ARRAY=FILE", option);
    argument.isReadBack = true;
    outputs.emplace_back(&*argument.array, path);
  }
  return llvm::Error::success();
}

LogicalResult Experiment::prepare(func::FuncOp reference) {
  llvm::Error error =
      makeArguments(reference, signature,
                    {options.sizes, options.values, options.inputs,
                     options.order, options.seed, options.gain})
          .moveInto(arguments);
  if (!error)
    error = findOutputs();
  if (error) {
    reportError(std::move(error));
    return failure();
  }
  if (!options.verify && !options.bench && !options.poison)
    return success();

  SmallVector<Operation *> ops = getWholeOps(reference);
  if (ops.empty() && (options.verify || options.poison))
    return reference.emitOpError()
           << "has no 'swa.attention' or 'linalg.matmul' to verify against; "
           << "name a function that has one in --reference";
  for (auto op : reference.getOps<AttentionBackwardOp>())
    if (options.verify &&
        llvm::none_of(reference.getOps<AttentionOp>(),
                      [&](AttentionOp forward) {
                        return forward.getOut() == op.getOut() &&
                               forward.getLse() == op.getLse();
                      }))
      return op.emitOpError()
             << "has no forward pass; --verify needs the "
             << "'swa.attention' that writes its 'out' and 'lse'";
  if (options.poison &&
      llvm::count_if(ops, std::not_fn(llvm::IsaPred<AttentionBackwardOp>)) > 1)
    return reference.emitOpError()
           << "has " << ops.size() << " whole ops; --poison needs one";
  // A timing does without a reference, and then counts only the arguments.
  std::optional<DiagnosticCollector> ignored;
  if (!options.verify && !options.poison)
    ignored.emplace(reference.getContext());
  for (Operation *op : ops) {
    FailureOr<std::unique_ptr<Reference>> found =
        Reference::get(op, arguments.values);
    if (failed(found) && !ignored)
      return failure();
    if (failed(found)) {
      work = {};
      references.clear();
      break;
    }
    if (options.poison)
      (*found)->poisonUnseenInputs();
    Work part = (*found)->getWork();
    work = {work.flops + part.flops, work.bytes + part.bytes};
    references.push_back(std::move(*found));
  }
  if (references.empty())
    for (const HostArgument &argument : arguments.values)
      work.bytes += argument.array ? argument.array->getStorage().size() : 0;
  return success();
}

llvm::Error Experiment::place(const Target &target, bool hasHostCode) {
  if (!arguments.sizes.empty()) {
    outs() << "sizes:";
    for (auto [name, size] : arguments.sizes)
      outs() << " " << name << "=" << size;
    outs() << "\n";
  }
  if (target.kind == Target::Kind::GPU && !hasHostCode)
    return createGPURunner(*target.device, arguments.values,
                           std::chrono::seconds(options.timeout))
        .moveInto(runner);
  runner = createHostRunner(arguments.values);
  return llvm::Error::success();
}

void Experiment::computeExpected(raw_ostream &os) {
  expected.emplace();
  for (const std::unique_ptr<Reference> &reference : references) {
    int64_t all = reference->getNumRows();
    std::optional<int64_t> limit;
    if (options.verifyRows.getNumOccurrences())
      limit = options.verifyRows == 0 ? all : options.verifyRows;
    std::vector<int64_t> rows = reference->sampleRows(limit, options.seed);
    if (std::ssize(rows) == all)
      os << "rows: all " << all << "\n";
    else
      os << "rows: " << rows.size() << " of " << all
         << " (the first, the last and random ones)\n";
    for (ExpectedRows &output : reference->compute(rows))
      expected->emplace_back(std::move(output), reference->getInputType());
  }
}

/// Returns the largest share of its bound that any error takes.
double Experiment::verify(raw_ostream &os) {
  if (!expected)
    computeExpected(outs());
  double share = 0;
  for (const auto &[rows, inputType] : *expected) {
    const HostArray &output = *arguments.values[rows.argument].array;
    Verdict verdict = judge(output, rows, inputType);
    verdict.print(os << signature.getParameters()[rows.argument].name << ": ",
                  output);
    os << "\n";
    share = std::max(share, verdict.getShare());
  }
  return share;
}

llvm::Error Experiment::bench(const Executable &executable) {
  llvm::Expected<double> seconds = runner->time(executable, work.bytes);
  if (!seconds)
    return seconds.takeError();
  outs() << llvm::format("%.2f us, %.4g TFLOP/s, %.4g GB/s", *seconds * 1e6,
                         work.flops / *seconds * 1e-12,
                         work.bytes / *seconds * 1e-9);
  return llvm::Error::success();
}

llvm::Expected<bool> Experiment::tryInFull(const Candidate &candidate) {
  outs() << llvm::format("compile: %.0f ms from MLIR to loaded code\n",
                         candidate.milliseconds);
  outs().flush();
  if (llvm::Error error = runner->run(*candidate.executable))
    return error;
  bool isRight = true;
  if (options.verify) {
    isRight = verify(outs()) <= 1;
    outs() << "verify: " << (isRight ? "PASS" : "FAIL") << "\n";
  }
  for (auto [array, path] : outputs)
    if (llvm::Error error = writeNpy(path, *array))
      return error;
  if (options.bench) {
    outs() << "bench: ";
    if (llvm::Error error = bench(*candidate.executable))
      return error;
    outs() << "\n";
  }
  return isRight;
}

bool Experiment::tryInOneLine(const Candidate &candidate, StringRef label) {
  llvm::Error error = candidate.executable ? runner->run(*candidate.executable)
                                           : makeError("does not compile");
  std::string details;
  llvm::raw_string_ostream detailStream(details);
  bool isRight = !error;
  double share = isRight && options.verify ? verify(detailStream) : 0;

  outs() << label << ": ";
  if (isRight) {
    isRight = share <= 1;
    if (options.verify)
      outs() << (isRight ? "PASS" : "FAIL")
             << llvm::format(" (%.2f of the bound)", share);
    else
      outs() << "ran";
    if (options.bench) {
      outs() << ", ";
      error = bench(*candidate.executable);
    }
  }
  if (error) {
    isRight = false;
    outs() << llvm::toString(std::move(error));
  }
  if (share > 1)
    for (StringRef line : llvm::split(StringRef(details).trim(), '\n'))
      outs() << "; " << line;
  if (!candidate.messages.empty())
    outs() << "; " << candidate.messages;
  outs() << "\n";
  outs().flush();
  return isRight;
}

static llvm::Expected<Target> chooseTarget(const Options &options) {
  StringRef chip =
      options.chip.empty() ? getChosenChip() : StringRef(options.chip);
  if (options.target == TargetChoice::Simulator)
    return Target::getSimulator(chip.empty() ? StringRef(kDefaultChip) : chip,
                                {options.completion, options.multiprocessors});
  if (options.target == TargetChoice::CPU)
    return Target::getCPU();
  // A chip that the GPU cannot run is an error, not a reason for the CPU.
  llvm::Expected<Target> gpu = Target::getGPU(0);
  if (gpu)
    return Target::getGPU(0, chip);
  if (options.target == TargetChoice::GPU)
    return gpu;
  outs() << "note: " << llvm::toString(gpu.takeError()) << "\n";
  return Target::getCPU();
}

static void printTarget(const Target &target) {
  outs() << "target: ";
  if (target.kind == Target::Kind::CPU)
    outs() << "cpu\n";
  else if (target.kind == Target::Kind::Simulator)
    outs() << "sim (" << target.chip << ")\n";
  else
    outs() << "gpu (" << target.chip << ", " << target.device->getName()
           << ")\n";
  outs().flush();
}

static Candidate compileCandidate(const Source &original, StringRef schedule,
                                  const Target &target, bool collect) {
  auto start = std::chrono::steady_clock::now();
  Candidate candidate;
  std::unique_ptr<Source> source = original.reparse();
  std::optional<DiagnosticCollector> diagnostics;
  if (collect)
    diagnostics.emplace(source->getContext());
  if (FailureOr<func::FuncOp> entry = source->isolateEntry(schedule);
      succeeded(entry))
    if (auto executable = compile(*entry, target); succeeded(executable))
      candidate.executable = std::move(*executable);
  if (diagnostics)
    candidate.messages = diagnostics->getMessages();
  candidate.milliseconds = std::chrono::duration<double, std::milli>(
                               std::chrono::steady_clock::now() - start)
                               .count();
  return candidate;
}

/// Returns whether every schedule compiled and was right.
static llvm::Expected<bool> run(const Options &options) {
  std::unique_ptr<Source> source = Source::read(options.source);
  if (!source)
    return false;
  FailureOr<Signature> signature = Signature::get(source->getReference());
  if (failed(signature))
    return false;
  SmallVector<StringRef> schedules(options.schedules.begin(),
                                   options.schedules.end());
  if (schedules.empty())
    schedules.push_back("");
  bool isSweep = schedules.size() > 1;
  if (isSweep && !options.outputs.empty())
    return makeError("--output is given with {0} schedules; expected one",
                     schedules.size());

  Experiment experiment(options, std::move(*signature));
  if (failed(experiment.prepare(source->getReference())))
    return false;
  llvm::Expected<Target> target = chooseTarget(options);
  if (!target)
    return target.takeError();
  printTarget(*target);
  setThreadCount(options.threads);

  std::vector<Candidate> candidates(schedules.size());
  llvm::parallelFor(0, schedules.size(), [&](size_t index) {
    candidates[index] =
        compileCandidate(*source, schedules[index], *target, isSweep);
  });
  if (!isSweep && !candidates.front().executable)
    return false;
  bool hasHostCode = llvm::any_of(candidates, [](const Candidate &candidate) {
    return candidate.executable && candidate.executable->hasHostCode();
  });
  if (hasHostCode)
    outs() << "note: the ops around the kernels run on the host\n";
  if (llvm::Error error = experiment.place(*target, hasHostCode))
    return error;
  if (!isSweep)
    return experiment.tryInFull(candidates.front());

  bool allRight = true;
  for (auto [candidate, schedule] : llvm::zip_equal(candidates, schedules))
    allRight &= experiment.tryInOneLine(
        candidate, schedule.empty() ? "(unpinned)" : schedule);
  return allRight;
}

int swaRunMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv, "Compiles and runs a function\n");
  llvm::Expected<bool> isRight = run(options);
  if (!isRight)
    return reportError(isRight.takeError());
  return *isRight ? EXIT_SUCCESS : EXIT_FAILURE;
}
