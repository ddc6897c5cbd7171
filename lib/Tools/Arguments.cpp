//===- Arguments.cpp - The values that swa-run passes ---------------------===//

#include "Arguments.h"
#include "CacheDefaults.h"
#include "Npy.h"

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Execution/Errors.h"
#include "swa/Explain/Picture.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Parallel.h"

#include <random>

using namespace mlir;
using namespace mlir::swa;

SmallVector<SwaArgument, 0>
mlir::swa::getHostViews(ArrayRef<HostArgument> arguments) {
  return llvm::map_to_vector<0>(arguments, [](const HostArgument &argument) {
    return argument.get(argument.array ? argument.array->getAddress(0)
                                       : nullptr);
  });
}

llvm::Expected<unsigned> mlir::swa::findParameter(const Signature &signature,
                                                  StringRef name,
                                                  StringRef flag) {
  auto names = llvm::map_to_vector(
      signature.getParameters(),
      [](const Parameter &parameter) { return StringRef(parameter.name); });
  if (auto *found = llvm::find(names, name); found != names.end())
    return found - names.begin();
  return makeError("--{0} names '{1}'; expected one of: {2}", flag, name,
                   llvm::join(names, ", "));
}

//===----------------------------------------------------------------------===//
// Random arrays
//===----------------------------------------------------------------------===//

/// Fills the storage of `array` with normal numbers. Drawing and rounding each
/// one would take longer than everything else in a benchmark, so elements are
/// picked from a pool.
static void fillRandom(const HostArray &array, double deviation,
                       std::mt19937_64 &generator) {
  constexpr size_t kPoolSize = 1 << 16, kChunkBytes = 1 << 20;
  ElementType type = array.getType();
  size_t bytes = getBytes(type);
  // Each entry has room for any type, so that one copy of fixed size serves.
  std::vector<uint64_t> pool(kPoolSize);
  std::normal_distribution<double> normal;
  for (uint64_t &entry : pool)
    storeElement(type, &entry, normal(generator) * deviation);

  uint64_t seed = generator();
  MutableArrayRef<char> storage = array.getStorage();
  llvm::parallelFor(
      0, llvm::divideCeil(storage.size(), kChunkBytes), [&](size_t chunk) {
        MutableArrayRef<char> part =
            storage.drop_front(chunk * kChunkBytes).take_front(kChunkBytes);
        std::mt19937_64 picks(seed + chunk);
        std::vector<char> staged(part.size() + 4 * sizeof(uint64_t));
        for (size_t at = 0; at < part.size();)
          for (uint16_t pick :
               std::bit_cast<std::array<uint16_t, 4>>(picks())) {
            std::memcpy(&staged[at], &pool[pick], sizeof(uint64_t));
            at += bytes;
          }
        std::memcpy(part.data(), staged.data(), part.size());
      });
}

//===----------------------------------------------------------------------===//
// ArgumentMaker
//===----------------------------------------------------------------------===//

namespace {
class ArgumentMaker {
public:
  ArgumentMaker(func::FuncOp func, const Signature &signature,
                const ArgumentOptions &options)
      : func(func), signature(signature), parameters(signature.getParameters()),
        options(options), generator(options.seed),
        cache(func, [this](StringRef name) { return getCount(name); }) {}

  llvm::Expected<Arguments> make();

private:
  llvm::Error readFiles();
  llvm::Error readValues();
  llvm::Error readSizes();
  void chooseSizes();
  /// Chooses the size if nothing has yet.
  int64_t getCount(StringRef name);
  int64_t getDefaultSize(StringRef name);
  llvm::Expected<HostArray> allocate(unsigned number);
  llvm::Error assign(unsigned number, HostArgument &argument);
  std::optional<double> getDefaultEntry(const Parameter &parameter,
                                        int64_t index);

  func::FuncOp func;
  const Signature &signature;
  ArrayRef<Parameter> parameters;
  const ArgumentOptions &options;
  std::mt19937_64 generator;
  CacheDefaults cache;

  /// What the options give, by argument number.
  std::map<unsigned, NpyFile> files;
  std::map<unsigned, SmallVector<double>> values;
  /// What each dimension counts, by its name.
  llvm::StringMap<int64_t> counts;
};
} // namespace

llvm::Error ArgumentMaker::readFiles() {
  for (StringRef option : options.files) {
    auto [name, path] = option.split('=');
    llvm::Expected<unsigned> number = findParameter(signature, name, "input");
    if (!number)
      return number.takeError();
    const Parameter &parameter = parameters[*number];
    if (parameter.kind != Parameter::Kind::Array || parameter.isOutput)
      return makeError("--input names '{0}'; expected an array that is read",
                       name);
    llvm::Expected<NpyFile> file = NpyFile::open(path);
    if (!file)
      return file.takeError();
    if (file->getShape().size() != parameter.dims.size())
      return makeError("'{0}' has rank {1} in '{2}'; expected {3}", name,
                       file->getShape().size(), path, parameter.dims.size());
    for (auto [dim, size] : llvm::zip_equal(parameter.dims, file->getShape()))
      counts.try_emplace(dim.name, size - dim.excess);
    files.insert_or_assign(*number, std::move(*file));
  }
  return llvm::Error::success();
}

llvm::Error ArgumentMaker::readValues() {
  for (StringRef option : options.values) {
    auto [name, list] = option.split('=');
    llvm::Expected<unsigned> number = findParameter(signature, name, "set");
    if (!number)
      return number.takeError();
    const Parameter &parameter = parameters[*number];
    if (parameter.isOutput)
      return makeError("--set names '{0}'; expected an input", name);
    SmallVector<double> &entries = values[*number] = {};
    for (StringRef text : llvm::split(list, ',')) {
      int64_t integer = 0;
      double &entry = entries.emplace_back();
      bool wantsFloat = isFloat(parameter.element);
      unsigned bits = std::min<unsigned>(8 * getBytes(parameter.element),
                                         std::numeric_limits<double>::digits);
      if (wantsFloat ? !llvm::to_float(text, entry) || text.empty()
                     : text.trim().getAsInteger(10, integer) ||
                           !llvm::isIntN(bits, integer))
        return makeError(
            "--set gives '{0}' the value '{1}'; expected {2}", name, text,
            wantsFloat ? "a number"
                       : "an integer of " + std::to_string(bits) + " bits");
      if (!wantsFloat)
        entry = integer;
    }
    if (entries.size() > 1 && parameter.dims.size() == 1)
      counts.try_emplace(parameter.dims[0].name,
                         entries.size() - parameter.dims[0].excess);
  }
  return llvm::Error::success();
}

llvm::Error ArgumentMaker::readSizes() {
  llvm::SetVector<StringRef> names;
  for (const Parameter &parameter : parameters)
    for (const Dimension &dim : parameter.dims)
      names.insert(dim.name);
  for (StringRef option : options.sizes) {
    auto [name, text] = option.split('=');
    if (!names.contains(name))
      return makeError("--sizes names '{0}'; expected one of: {1}", name,
                       llvm::join(names, ", "));
    int64_t count = 0;
    if (text.getAsInteger(10, count) || count < 0 || count > kMaxPosition)
      return makeError("--sizes gives '{0}' the value '{1}'; expected 0 to {2}",
                       name, text, kMaxPosition);
    if (int64_t known = counts.try_emplace(name, count).first->second;
        known != count)
      return makeError("--sizes gives '{0}' the value {1}, but it is {2}", name,
                       count, known);
  }
  return llvm::Error::success();
}

int64_t ArgumentMaker::getCount(StringRef name) {
  if (auto known = counts.find(name); known != counts.end())
    return known->second;
  int64_t size = getDefaultSize(name);
  return counts[name] = size;
}

int64_t ArgumentMaker::getDefaultSize(StringRef name) {
  if (std::optional<int64_t> size = cache.getSize(name))
    return *size;
  if (name == "batch")
    return 2;
  if (name == "anchors")
    return 37;
  if (name == "chunks" || name == "parts")
    return 3;
  if (name != "q_len" && name != "kv_len")
    return 256;
  if (auto other = counts.find(name == "q_len" ? "kv_len" : "q_len");
      other != counts.end())
    return other->second;

  int64_t length = 0;
  func.walk([&](AttentionOpInterface op) {
    length = std::max(length, getTellingLength(op.getMask()));
  });
  return length;
}

void ArgumentMaker::chooseSizes() {
  // Packed sequences end where their last offset says.
  for (auto [number, entries] : values) {
    StringRef name = parameters[number].name;
    if (name.consume_front("cu_seqlens_"))
      counts.try_emplace(name == "q" ? "q_len" : "kv_len",
                         std::clamp<double>(entries.back(), 0, kMaxPosition));
  }
  for (const Parameter &parameter : parameters)
    for (const Dimension &dim : parameter.dims)
      getCount(dim.name);
  if (counts.contains("table_len"))
    counts.try_emplace("kv_len", cache.getCapacity());
}

llvm::Expected<HostArray> ArgumentMaker::allocate(unsigned number) {
  const Parameter &parameter = parameters[number];
  ArrayRef<Dimension> dims = parameter.dims;
  SmallVector<int64_t> sizes;
  if (auto file = files.find(number); file != files.end())
    sizes.assign(file->second.getShape());
  else
    for (const Dimension &dim : dims)
      sizes.push_back(ShapedType::isStatic(dim.size)
                          ? dim.size
                          : counts[dim.name] + dim.excess);

  auto order = llvm::to_vector(llvm::seq(dims.size()));
  if (dims.size() == 4 && !parameter.isContiguous &&
      options.order != MemoryOrder::AsIndexed &&
      StringRef(dims[1].name).ends_with("heads") !=
          (options.order == MemoryOrder::BHSD))
    std::swap(order[1], order[2]);

  SmallVector<int64_t> strides(dims.size());
  uint64_t span = 1;
  for (size_t dim : llvm::reverse(order)) {
    bool isFree =
        parameter.isContiguous || ShapedType::isDynamic(dims[dim].stride);
    if (!isFree && dims[dim].stride < 0)
      return makeError("'{0}' has stride {1}; expected none that is negative",
                       parameter.name, dims[dim].stride);
    strides[dim] = isFree ? span : dims[dim].stride;
    span = std::max(
        span, llvm::SaturatingMultiply<uint64_t>(strides[dim], sizes[dim]));
  }
  return HostArray::create(parameter.element, sizes, strides);
}

/// Entry `index` of an operand that random numbers would not suit. Sequences
/// differ from each other, so that mixing them up shows.
std::optional<double> ArgumentMaker::getDefaultEntry(const Parameter &parameter,
                                                     int64_t index) {
  StringRef name = parameter.name;
  if (std::optional<double> entry = cache.getEntry(name, index))
    return entry;
  int64_t qLen = counts.lookup("q_len"), kvLen = counts.lookup("kv_len");
  int64_t batch = std::max<int64_t>(counts.lookup("batch"), 1);
  bool isList = parameter.kind == Parameter::Kind::Array;
  if (name.consume_front("cu_seqlens_")) {
    double share = static_cast<double>(index) / batch;
    return std::floor((name == "q" ? qLen : kvLen) * share * (1 + share) / 2);
  }
  if (name == "q_start")
    return kvLen - qLen + (isList ? 11 * (index % 5) - 7 : 0);
  if (name == "kv_len")
    return kvLen - (isList ? std::min(kvLen, 29 * (index % 4) + 5) : 0);
  if (name == "kv_first")
    return std::min(kvLen, 19 * (index % 4) + 3);
  if (name == "k_scale" || name == "v_scale")
    return (name == "k_scale" ? 0.75 : 1.5) + 0.125 * (index % 4);
  if (!isFloat(parameter.element))
    return 0;
  return isList ? std::nullopt : std::optional(1.0);
}

llvm::Error ArgumentMaker::assign(unsigned number, HostArgument &argument) {
  const Parameter &parameter = parameters[number];
  if (auto file = files.find(number); file != files.end())
    return file->second.copyTo(*argument.array);

  int64_t size = argument.array ? argument.array->getNumElements() : 1;
  auto given = values.find(number);
  if (given == values.end() && !getDefaultEntry(parameter, 0)) {
    bool isScored = llvm::is_contained({"q", "k", "k_anchor"}, parameter.name);
    fillRandom(*argument.array, isScored ? options.gain : 1, generator);
    return llvm::Error::success();
  }
  if (given != values.end() && given->second.size() != 1 &&
      std::ssize(given->second) != size)
    return makeError("--set gives '{0}' {1} values; expected 1{2}",
                     parameter.name, given->second.size(),
                     size == 1 ? "" : " or " + std::to_string(size));

  for (int64_t index : llvm::seq(size)) {
    double entry = given == values.end()
                       ? getDefaultEntry(parameter, index).value_or(0)
                       : given->second[index % given->second.size()];
    if (argument.array)
      argument.array->store(argument.array->getOffset(index), entry);
    else if (parameter.kind == Parameter::Kind::Float)
      argument.scalar.real = entry;
    else
      argument.scalar.integer = entry;
  }
  return llvm::Error::success();
}

llvm::Expected<Arguments> ArgumentMaker::make() {
  for (const Parameter &parameter : parameters)
    for (const Dimension &dim : parameter.dims)
      if (ShapedType::isStatic(dim.size))
        counts.try_emplace(dim.name, dim.size - dim.excess);
  for (auto read : {&ArgumentMaker::readFiles, &ArgumentMaker::readValues,
                    &ArgumentMaker::readSizes})
    if (llvm::Error error = (this->*read)())
      return error;
  chooseSizes();

  Arguments arguments;
  for (auto [number, parameter] : llvm::enumerate(parameters)) {
    HostArgument &argument = arguments.values.emplace_back();
    for (const Dimension &dim : parameter.dims)
      if (ShapedType::isDynamic(dim.size))
        arguments.sizes[dim.name] = counts[dim.name];
    if (parameter.kind == Parameter::Kind::Array)
      if (llvm::Error error = allocate(number).moveInto(argument.array))
        return error;
    if (!parameter.isOutput) {
      if (llvm::Error error = assign(number, argument))
        return error;
      continue;
    }
    // All ones is a NaN in every float type. A product adds to its output.
    argument.fill = parameter.name == "c" ? 0 : 0xff;
    argument.isReadBack = true;
  }
  if (llvm::Error error = signature.check(getHostViews(arguments.values)))
    return error;
  return arguments;
}

llvm::Expected<Arguments>
mlir::swa::makeArguments(func::FuncOp func, const Signature &signature,
                         const ArgumentOptions &options) {
  return ArgumentMaker(func, signature, options).make();
}
