//===- Verdict.cpp - Whether an output is right ---------------------------===//

#include "Verdict.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Parallel.h"

#include <atomic>
#include <cmath>

using namespace mlir;
using namespace mlir::swa;

double Verdict::getShare() const {
  return nans ? HUGE_VAL
              : std::max(element.getShare(), row ? row->getShare() : 0);
}

static void printMeasure(raw_ostream &os, const Measure &measure,
                         const HostArray &output) {
  os << llvm::format("%.3g, bound %.3g", measure.error, measure.bound);
  if (measure.getShare() <= 1)
    return;
  // Outputs do not overlap themselves, so the strides tell the indices.
  ArrayRef<int64_t> strides = output.getStrides();
  auto dims = llvm::to_vector(llvm::seq(strides.size()));
  llvm::sort(dims, [&](size_t a, size_t b) { return strides[a] > strides[b]; });
  SmallVector<int64_t> indices(dims.size());
  int64_t rest = measure.offset;
  for (size_t dim : dims)
    if (output.getSizes()[dim] > 1) {
      indices[dim] = rest / strides[dim];
      rest %= strides[dim];
    }
  os << llvm::formatv(" (exceeded at [{0}])", llvm::iterator_range(indices));
}

void Verdict::print(raw_ostream &os, const HostArray &output) const {
  printMeasure(os << "largest error ", element, output);
  if (row)
    printMeasure(os << "; worst row's error ", *row, output);
  if (nans)
    os << "; " << nans << " elements are NaN or unwritten";
}

static int64_t countNaNs(const HostArray &array) {
  if (array.getNumElements() == 0)
    return 0;
  int64_t width = array.getSizes().back();
  std::atomic<int64_t> count = 0;
  llvm::parallelFor(0, array.getNumElements() / width, [&](int64_t index) {
    SmallVector<double, 256> row;
    row.resize_for_overwrite(width);
    array.loadRow(array.getOffset(index * width), array.getStrides().back(),
                  row);
    if (int64_t nans =
            llvm::count_if(row, [](double x) { return std::isnan(x); }))
      count += nans;
  });
  return count;
}

/// Equal infinities do not differ, and a NaN differs without bound.
static double getDistance(double value, double exact) {
  double distance = value == exact ? 0 : std::abs(value - exact);
  return std::isnan(distance) ? HUGE_VAL : distance;
}

Verdict mlir::swa::judge(const HostArray &output, const ExpectedRows &expected,
                         ElementType inputType) {
  // Long sums in f32 are good to about this, whatever its last place is.
  constexpr double kLeastPrecision = 1e-5;
  FloatFormat format(inputType);
  double precision = std::max(format.getEpsilon(), kLeastPrecision);

  Verdict verdict;
  verdict.nans = countNaNs(output);
  double top = 0, plainError = 0;
  std::vector<double> values(expected.width);
  for (auto [index, offset] : llvm::enumerate(expected.offsets)) {
    output.loadRow(offset, expected.stride, values);
    double squares = 0, errorSquares = 0, plainSquares = 0;
    for (auto [column, value] : llvm::enumerate(values)) {
      size_t at = index * expected.width + column;
      double exact = expected.exact[at];
      double error = getDistance(value, exact);
      double plain = getDistance(expected.plain[at], exact);
      if (error > verdict.element.error)
        verdict.element = {
            error, 0, offset + static_cast<int64_t>(column) * expected.stride};
      if (!std::isfinite(exact))
        continue;
      top = std::max(top, std::abs(exact));
      plainError = std::max(plainError, plain);
      squares += exact * exact;
      errorSquares += error * error;
      plainSquares += plain * plain;
    }
    // Where the plain result overflows, the bound on elements has to do.
    if (expected.kind != Measured::Result || std::isinf(plainSquares))
      continue;
    Measure row{std::sqrt(errorSquares),
                2 * std::sqrt(plainSquares) +
                    2 * precision * std::sqrt(squares),
                offset};
    if (!verdict.row || row.getShare() > verdict.row->getShare())
      verdict.row = row;
  }

  // With large scores the plain result is far off, or overflows, and would
  // excuse anything. Our scores are f32, so they need no such excuse.
  double most = expected.kind == Measured::Logarithm
                    ? 1e-2 + kLeastPrecision * top
                    : top / 20;
  double unit = std::max(format.getUlp(top), kLeastPrecision * top);
  // A gradient may lie below the least number of its type.
  most = expected.kind == Measured::Gradient ? std::max(most, unit) : most;
  double multiple = expected.kind == Measured::Gradient ? 3 : 2;
  verdict.element.bound =
      std::min(multiple * plainError + unit, most) + expected.noise;
  return verdict;
}
