//===- Verdict.h - Whether an output is right -------------------*- C++ -*-===//

#ifndef SWA_LIB_TOOLS_VERDICT_H
#define SWA_LIB_TOOLS_VERDICT_H

#include "Reference.h"

namespace mlir::swa {

/// An error and the most that it may be.
struct Measure {
  /// Above 1 is a failure. A NaN counts as infinitely wrong.
  double getShare() const { return error == 0 ? 0 : error / bound; }

  double error = 0, bound = 0;
  /// The offset in the output of the element or row that was measured.
  int64_t offset = 0;
};

struct Verdict {
  /// The largest share of its bound that any error takes.
  double getShare() const;
  bool isPass() const { return getShare() <= 1; }
  void print(raw_ostream &os, const HostArray &output) const;

  /// The element with the largest error.
  Measure element;
  /// The row that takes the largest share of its own bound.
  std::optional<Measure> row;
  /// Elements that are NaN, in all rows. Outputs start as NaN, so this counts
  /// those that were never written.
  int64_t nans = 0;
};

/// Judges `output`. Its largest error may be twice that of the plain result,
/// plus one unit in the last place of the largest value. A row's error norm may
/// be twice the plain one, plus two units of precision times the row's norm.
/// A gradient's largest error may be three times the plain one, plus that unit
/// and its noise.
Verdict judge(const HostArray &output, const ExpectedRows &expected,
              ElementType inputType);

} // namespace mlir::swa

#endif // SWA_LIB_TOOLS_VERDICT_H
