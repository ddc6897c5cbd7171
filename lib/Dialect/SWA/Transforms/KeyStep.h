//===- KeyStep.h - A tile of keys meets a tile of queries -------*- C++ -*-===//
//
// Rows are keys, and columns are queries with the heads of a group packed. All
// four products of a step then take their right factor as it is loaded:
//
//     s^T = k q^T        dv += p^T d_out
//     dp^T = v d_out^T   dk += ds^T q
//
// Rows never mix in these. So a key that no query sees may turn its own row
// into NaN, and needs no care until that row is replaced with zeros at the end.
//
// A single sweep adds `dq = ds k`, which sums over the rows of the whole team.
// It loads unseen keys and values as zeros instead.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYSTEP_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYSTEP_H

#include "Statistics.h"

namespace mlir::swa {

using Span = Interval<Expr>;

enum class KeyKind : uint8_t { Band, SinkTokens, Anchors };

/// The gradients that one sweep sums.
enum KeyGradient : uint8_t { DK, DV };
using KeyGradients = ArrayRef<KeyGradient>;

/// Where `key_sums` and `band_sums` hold `which` of `kvHead`.
inline Expr getSumsHead(Expr kvHead, KeyGradient which) {
  return kvHead * 2 + llvm::to_underlying(which);
}

/// The keys of one kind, sequence and KV head, and the queries to sum over.
class KeySet {
public:
  KeySet(const Backward &pass, KeyKind kind, const Sequence &sequence,
         Expr kvHead, Span positions);
  /// The band's keys, and all queries.
  KeySet(const Backward &pass, const Sequence &sequence, Expr kvHead);

  /// The positions that see `key`, if that exists.
  Span getReaders(Expr key) const;
  /// Whether `key` exists and some query sees it.
  Expr isSeen(Expr key) const;

  /// The `count` keys from `first` on, in their array.
  RowBox getKeyBox(Expr first, int64_t count) const;
  /// The same, for a load that reads unseen keys of the band as zeros.
  RowBox getSeenKeyBox(Expr first, int64_t count) const;
  /// The tile of queries from `position` on, of the `slab`th heads of the
  /// group.
  RowBox getQueryBox(const Schedule &schedule, Expr position, Expr slab) const;

  /// Stores `which` of the band's keys from `first` on: rounded, unless it is
  /// only a `part`.
  void store(KeyGradient which, Expr first, Expr gradient) const;

  const Backward &pass;
  KeyKind kind;
  Sequence sequence;
  Expr kvHead;
  Span positions;
  MaskGeometry<Expr> geometry;
  /// The keys that exist.
  Span keys;
  /// If set, a sweep takes only every `count`th step, from the `index`th on.
  struct Part {
    Expr index, count;
  };
  std::optional<Part> part;
};

/// Builds the steps of a member whose keys start at `first`.
class KeyStep {
public:
  /// `v` may be null if `dk` is not wanted. With `sumsRows`, `ds` is zero in
  /// the rows of keys that do not exist.
  KeyStep(const KeySet &set, const Schedule &schedule, Expr first, Value k,
          Value v, bool sumsRows);

  struct Queries {
    Expr position, stats, q, dOut;
  };
  Queries load(Expr position, Expr slab) const;

  /// A product of keys or values, and the statistic that it does not hold yet.
  struct Product {
    Expr value;
    std::optional<Expr> statistic;
  };
  Product startScores(const Queries &queries) const;
  Product startDifferences(const Queries &queries) const;
  /// `meanwhile` is built once the scores have been read.
  ScoreGradient::Weights getWeights(
      const Product &scores, const Queries &queries,
      function_ref<void()> meanwhile = [] {}) const;
  Expr getDifferences(const Product &product) const {
    return gradient.getDifferences(product.value, product.statistic);
  }

  /// The left factors of the sums, in the queries' type.
  struct Factors {
    Value p, ds;
  };
  Factors weigh(const Queries &queries) const;
  /// Adds the step's share to `sum`.
  Value add(KeyGradient which, const Factors &factors, const Queries &queries,
            Value sum) const;

  /// What `which` is, given its sum over all steps.
  Expr scale(KeyGradient which, Value sum) const;

private:
  /// The positions that see all keys from `low` to `high`.
  Span getCommonReaders(Expr low, Expr high) const;
  Product multiply(Value lhs, Value rhs, Value stats, Statistic statistic,
                   bool folds) const;
  /// Whether the mask goes on the bare scores. All other arithmetic can then
  /// run between the exponentials, which are slow to issue.
  bool masksFirst() const;
  Expr mask(Expr exponents, Expr position) const;

  ImplicitLocOpBuilder &b;
  const KeySet &set;
  const Schedule &schedule;
  Expr first;
  Value k, v;
  bool sumsRows;
  ScoreGradient gradient;
  /// The positions that see every row.
  Span common;
};

/// The columns of a tile of `gradient`, and the sum of no steps.
int64_t getColumns(AttentionBackwardOp op, KeyGradient gradient);
Value getEmptySum(const Backward &pass, const Schedule &schedule,
                  KeyGradient gradient);

/// Each row's key, in the tile of `rows` from `first` on.
Expr getRowKeys(ImplicitLocOpBuilder &b, Expr first, int64_t rows);

/// `ds^T * k`: the share of some keys in the gradients of some queries.
Expr multiplyKeys(const Backward &pass, Value ds, Value k);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYSTEP_H
