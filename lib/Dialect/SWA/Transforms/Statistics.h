//===- Statistics.h - What the backward pass knows of each row --*- C++ -*-===//
//
// In a sweep over the queries a query is a column, so a thread would need the
// statistics of 16 or more queries in each step. They enter through the tensor
// cores instead. A row of `row_stats` holds each f32 statistic as three bf16
// terms,
//
//     columns   0 2 4    1 3 5    8 10 12    the others
//               shift    -delta   logit      zeros
//
// and the product of a tile that is one in those three columns with these rows
// is the statistic, repeated down each column. That is the addend of the next
// product, so it takes no register and no addition.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_STATISTICS_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_STATISTICS_H

#include "Gradients.h"

namespace mlir::swa {

/// The first of a statistic's columns of `row_stats`.
enum class Statistic : uint8_t {
  /// `-lse / ln 2`; divided by the rate, if `foldsShift`.
  Shift = 0,
  MinusDelta = 1,
  /// The row's share of its sink logit's gradient.
  Logit = 8,
};

/// Which of the columns of `rows` of `row_stats` hold `statistic`.
Expr isColumnOf(ImplicitLocOpBuilder &b, int64_t rows, Statistic statistic);
/// One f32 for each of `rows` of `row_stats`.
Expr extractStatistic(ImplicitLocOpBuilder &b, Expr rows, Statistic statistic);

/// Builds the statistics of a tile of queries. All have one column.
class RowStatistics {
public:
  /// Loads the rows' `lse`, and its gradient.
  RowStatistics(const Backward &pass, const RowBox &box, int64_t rows);

  /// What turns a score, in the exponent of two, into that of its weight.
  Expr getShift() const;
  Expr getMinusDelta(Expr dOut, Expr out) const;
  /// How much too large `minusDelta` is, given the sum over a row's keys of
  /// `p * (dp - delta)` with that `delta`.
  Expr getExcess(Expr minusDelta, Expr sum) const;
  /// The rows of `row_stats`.
  Expr pack(Expr shift, Expr minusDelta) const;
  Expr make(Expr dOut, Expr out) const {
    return pack(getShift(), getMinusDelta(dOut, out));
  }

  Expr lse;

private:
  /// The gradient of a sink logit, which has no value.
  Expr getLogitShare(Expr minusDelta) const;

  const Backward &pass;
  RowBox box;
  int64_t rows;
  std::optional<Expr> dLse;
};

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_STATISTICS_H
