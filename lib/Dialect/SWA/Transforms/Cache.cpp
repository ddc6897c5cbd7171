//===- Cache.cpp - Where a logical key is stored --------------------------===//

#include "Cache.h"

#include "ScalarProgram.h"
#include "SequenceGrid.h"

#include "swa/Dialect/SWA/Transforms/Schedule.h"

using namespace mlir;
using namespace mlir::swa;

Cache::Cache(ImplicitLocOpBuilder &b, AttentionOpInterface op)
    : Cache(b, op.getK(), op.getLengthDim(op.getK()), op.getPageTable()) {
  // Blocks with segments drift apart, and a later one still needs the lines
  // that its head shares with the next.
  auto decode = dyn_cast<DecodeOp>(*op);
  isReadOnce = decode && !(decode.getPartials() && sharesLines(op));
  if (decode && decode.getRing())
    ringSinkTokens = getWidestMask(op.getMask()).sinkTokens;
}

Expr Cache::countSlots() const {
  Expr length = getSize(b, keys, lengthDim);
  if (!pageTable)
    return length;
  Type i64 = b.getI64Type();
  return min(length.to(i64) * getSize(b, pageTable, 1).to(i64), kMaxPosition)
      .to(b.getI32Type());
}

CacheSlot Cache::locate(Expr sequence, Expr key) const {
  Expr slots = countSlots(), isKey = (0 <= key) & (key < kMaxPosition);

  if (std::optional<int64_t> kept = ringSinkTokens)
    key =
        select(key < *kept, key, (key - *kept) % max(slots - *kept, 1) + *kept);
  Expr isInside = isKey & (key < slots);
  Expr run = slots - key;
  if (!pageTable)
    return {sequence, key, isInside, run};

  Expr pageSize = max(getSize(b, keys, lengthDim), 1);
  Expr page = readTable(b, pageTable, {sequence, key / pageSize});
  Expr slot = key % pageSize;
  return {page, slot, isInside & (0 <= page) & (page < getSize(b, keys, 0)),
          min(run, pageSize - slot)};
}

Cache::Key Cache::Key::within(Expr key, Interval<Expr> seen) {
  Expr isBefore = key < seen.begin, isAfter = seen.end <= key;
  return {key, (isBefore | isAfter) ^ 1,
          select(isBefore, seen.begin - key,
                 select(isAfter, kMaxPosition, seen.end - key))};
}

Expr Cache::load(const RowArray &array, Holds holds, Expr sequence, Expr head,
                 Expr column, int64_t rows, int64_t columns,
                 function_ref<Key(Expr)> getKey) const {
  auto load = LoadRowsOp::create(
      b, RankedTensorType::get({rows, columns}, array.getElementType()),
      array.getView(), head, toI32(b, column), isReadOnce);
  buildRowProgram(b, load, [&](Expr row) -> SmallVector<Value> {
    auto [key, isSeen, seenRun] = getKey(row);
    auto [page, slot, isInside, run] = locate(sequence, key);
    run = select(isSeen, min(run, seenRun), seenRun);
    if (holds == Holds::Values)
      return {isSeen & isInside, page, slot, run};
    return {isSeen, select(isInside, page, -1), slot, run};
  });
  return {b, load};
}
