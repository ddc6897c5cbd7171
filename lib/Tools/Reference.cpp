//===- Reference.cpp - What a whole op should give ------------------------===//

#include "Reference.h"

#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/IndexingMapOpInterface.h"
#include "llvm/Support/Parallel.h"

#include <random>
#include <set>

using namespace mlir;
using namespace mlir::swa;

const HostArray &mlir::swa::getArray(Value operand,
                                     ArrayRef<HostArgument> arguments) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `Reference::get` has.
  return *arguments[cast<BlockArgument>(operand).getArgNumber()].array;
}

namespace {
/// `c = a * b`, under any of the indexing maps of `linalg.matmul`.
class MatmulReference final : public Reference {
public:
  MatmulReference(IndexingMapOpInterface op, ArrayRef<HostArgument> arguments)
      : output(cast<BlockArgument>(op->getOperand(2)).getArgNumber()) {
    for (auto [operand, value, map] :
         llvm::zip(operands, op->getOperands(), op.getIndexingMapsArray())) {
      operand.array = &getArray(value, arguments);
      for (unsigned dim : llvm::seq(map.getNumResults())) {
        sizes[map.getDimPosition(dim)] = operand.array->getSizes()[dim];
        operand.strides[map.getDimPosition(dim)] =
            operand.array->getStrides()[dim];
      }
    }
  }

  ElementType getInputType() const override {
    return operands[2].array->getType();
  }

  int64_t getNumRows() const override { return sizes[M]; }

  Work getWork() const override {
    Work work{2.0 * sizes[M] * sizes[N] * sizes[K]};
    for (const Operand &operand : operands)
      work.bytes +=
          operand.array->getNumElements() * getBytes(operand.array->getType());
    return work;
  }

  std::vector<ExpectedRows> compute(ArrayRef<int64_t> rows) const override {
    const auto &[a, b, c] = operands;
    int64_t width = sizes[N];
    ExpectedRows result(output, Measured::Result, rows.size(), width,
                        c.strides[N]);
    FloatFormat format(c.array->getType());
    llvm::parallelFor(0, rows.size(), [&](size_t index) {
      result.offsets[index] = rows[index] * c.strides[M];
      MutableArrayRef<float> plain(result.plain.data() + index * width, width);
      std::vector<double> row(width);
      std::vector<float> narrowRow(width);
      for (int64_t k : llvm::seq(sizes[K])) {
        double factor =
            a.array->load(rows[index] * a.strides[M] + k * a.strides[K]);
        b.array->loadRow(k * b.strides[K], b.strides[N], row);
        llvm::copy(row, narrowRow.begin());
        addScaled(result.exact.data() + index * width, factor, row.data(),
                  width);
        addScaled<float>(plain.data(), factor, narrowRow.data(), width);
      }
      for (float &sum : plain)
        sum = format.round(sum);
    });
    std::vector<ExpectedRows> results;
    results.push_back(std::move(result));
    return results;
  }

private:
  enum Loop : uint8_t { M, N, K };
  struct Operand {
    const HostArray *array = nullptr;
    /// By loop.
    std::array<int64_t, 3> strides{};
  };

  unsigned output;
  std::array<Operand, 3> operands;
  std::array<int64_t, 3> sizes{};
};
} // namespace

FailureOr<std::unique_ptr<Reference>>
Reference::get(Operation *op, ArrayRef<HostArgument> arguments) {
  if (!isa<func::FuncOp>(op->getParentOp()))
    return op->emitOpError() << "is nested in another op; a reference needs it "
                             << "directly in the function";
  if (isa<AppendOp>(op))
    return op->emitOpError() << "has no reference; expected --output to save "
                             << "its caches, without --verify or --poison";
  auto attention = dyn_cast<AttentionOpInterface>(op);
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get();
    auto type = dyn_cast<ShapedType>(value.getType());
    if (!getArgumentNumber(value) &&
        (type || !matchPattern(value, m_Constant())))
      return op->emitOpError()
             << "has a computed operand #" << operand.getOperandNumber()
             << "; a reference needs arguments of the function or constant "
             << "scalars";
    if (!attention && (!type || !isa<FloatType>(type.getElementType())))
      return op->emitOpError() << "takes " << value.getType()
                               << "; a reference needs arrays of floats";
  }
  if (isa<DecodeOp>(op) || (attention && attention.getPageTable()))
    return getCacheReference(attention, arguments);
  if (auto forward = dyn_cast<AttentionOp>(op))
    return getAttentionReference(forward, arguments);
  if (auto backward = dyn_cast<AttentionBackwardOp>(op))
    return getBackwardReference(backward, arguments);
  return std::unique_ptr<Reference>(std::make_unique<MatmulReference>(
      cast<IndexingMapOpInterface>(op), arguments));
}

std::vector<int64_t> Reference::sampleRows(std::optional<int64_t> limit,
                                           uint64_t seed) const {
  constexpr double kFlopsPerThread = 3e9, kLeastRows = 16;
  int64_t rows = getNumRows();
  if (!limit) {
    double share = kFlopsPerThread * llvm::parallel::getThreadCount() /
                   std::max(getWork().flops, 1.0);
    limit = std::max(std::min(share, 1.0) * rows, kLeastRows);
  }
  if (*limit >= rows) {
    auto all = llvm::seq(rows);
    return {all.begin(), all.end()};
  }

  std::set<int64_t> sample;
  for (int64_t row : llvm::seq(*limit / 8))
    sample.insert({row, rows - 1 - row});
  std::mt19937_64 generator(seed);
  while (std::ssize(sample) < *limit)
    sample.insert(generator() % rows);
  return {sample.begin(), sample.end()};
}
