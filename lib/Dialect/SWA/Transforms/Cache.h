//===- Cache.h - Where a logical key is stored ------------------*- C++ -*-===//
//
// Masks know only logical keys. This is the one place that turns one into a row
// of a dense, paged or ring cache. It builds scalar code, which loads run for
// each of their rows, and trusts no number that it reads from the device.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_CACHE_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_CACHE_H

#include "RowArray.h"

namespace mlir::swa {

/// A row of a cache. A dense cache has a page for each sequence.
struct CacheSlot {
  Expr page, slot;
  /// Without this, `page` and `slot` may be anything.
  Expr isInside;
  /// How many keys, from this one on, lie in consecutive slots of the page.
  Expr run;
};

class Cache {
public:
  /// `keys` holds the cache's length, or its page size, along `lengthDim`.
  /// `pageTable` may be null, and only a ring has `ringSinkTokens`.
  Cache(ImplicitLocOpBuilder &b, Value keys, unsigned lengthDim,
        Value pageTable, std::optional<int64_t> ringSinkTokens = std::nullopt)
      : b(b), keys(keys), lengthDim(lengthDim), pageTable(pageTable),
        ringSinkTokens(ringSinkTokens) {}
  Cache(ImplicitLocOpBuilder &b, AttentionOpInterface op);

  /// How many keys of one sequence it can hold at once.
  Expr countSlots() const;

  /// Any `key` is safe: one that is negative or too large is not inside.
  CacheSlot locate(Expr sequence, Expr key) const;

  /// The logical key of a tile's row, and whether any query sees it. The `run`
  /// rows from this one on are all unseen, or all seen and consecutive keys.
  struct Key {
    Expr key, isSeen, run;

    /// `key`, if just those in `seen` are.
    static Key within(Expr key, Interval<Expr> seen);
  };
  enum class Holds : uint8_t { Keys, Values };

  /// Loads `rows` keys or values of `sequence`. One that is not seen is zero.
  /// For a seen one outside the cache, the key is NaN, which reaches just the
  /// queries that see it, and the value is zero, which harms no other.
  Expr load(const RowArray &array, Holds holds, Expr sequence, Expr head,
            Expr column, int64_t rows, int64_t columns,
            function_ref<Key(Expr row)> getKey) const;

private:
  ImplicitLocOpBuilder &b;
  Value keys;
  unsigned lengthDim;
  Value pageTable;
  std::optional<int64_t> ringSinkTokens;
  /// Whether each key is loaded about once.
  bool isReadOnce = false;
};

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_CACHE_H
