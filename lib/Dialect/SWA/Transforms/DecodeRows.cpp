//===- DecodeRows.cpp - What each row of a decoding step sees -------------===//

#include "DecodeRows.h"

#include "ScalarProgram.h"

#include "swa/Dialect/SWA/Utils/Segments.h"

using namespace mlir;
using namespace mlir::swa;

DecodeRows::DecodeRows(ImplicitLocOpBuilder &b, DecodeOp op,
                       const Sequence &sequence, Expr kvHead)
    : geometry{buildHeadMask(b, op, kvHead),
               {toI32(b, 0), toI32(b, kMaxPosition)}},
      b(b), op(op), sequence(sequence), limit(sequence.storedKeys) {
  HeadMask<int64_t> widest = getWidestMask(op.getMask());
  segmentKeys = getSegmentKeys(widest);
  // Anchors go with the first slot, and so do the segments that a run merges.
  if (segmentKeys)
    leadingSegments =
        max(countTiles(widest.sinkTokens, *segmentKeys),
            op.getKAnchor() || op.getScheduleAttr().getRuns() == true ? 1 : 0);
  slotsWrap = widest.chunk || !op.getMask().getWindow().empty();
  if (op.getRing())
    limit = select(limit < getLeastRing(widest, sequence.qLen), toI32(b, 0),
                   kMaxPosition);
}

DecodeRows::Row DecodeRows::read(Expr query) const {
  Expr given = readTable(b, op.getPositions(), {sequence.index, query});
  Expr position = max(given - sequence.keys.begin, -1);
  Expr isLive = (0 <= given) & (given < limit);
  if (op.getPartials()) {
    SegmentList list = listSegments(position, position);
    isLive =
        isLive & (list.leading + list.band <= getSize(b, op.getPartials(), 2));
  }
  return {select(isLive, position, -1), isLive,
          (isLive | equal(given, -1)) ^ 1};
}

Expr DecodeRows::readCommitted(Expr query) const {
  return readTable(b, op.getCommitted(), {sequence.index, query}) -
         sequence.keys.begin;
}

Cache::Key DecodeRows::follow(Expr query, Cache::Key key) const {
  Expr logical = key.key + sequence.keys.begin;
  if (!op.getAncestors())
    return {logical, key.isSeen, key.run};
  Expr committed = readCommitted(query), depth = key.key - committed;
  Expr ancestor =
      readTable(b, op.getAncestors(), {sequence.index, query, depth});
  Expr isValid = 0 <= committed + sequence.keys.begin;
  return {select(depth < 0, logical, select(isValid, ancestor, -1)), key.isSeen,
          select(key.isSeen, min(key.run, max(0 - depth, 1)), key.run)};
}

SegmentList DecodeRows::listSegments(Expr first, Expr last) const {
  int64_t keys = segmentKeys.value_or(kUnbounded);
  Expr end = max(last, 0) / keys + 1;
  Expr bandFirst = max(geometry.getBand(first).begin / keys, leadingSegments);
  return {min(end, leadingSegments), bandFirst, max(end - bandFirst, 0)};
}

Expr DecodeRows::countBandSlots() const {
  return max(getSize(b, op.getPartials(), 2) - leadingSegments, 1);
}

Expr DecodeRows::getSlot(Expr segment) const {
  if (!slotsWrap)
    return segment;
  return select(segment < leadingSegments, segment,
                (segment - leadingSegments) % countBandSlots() +
                    leadingSegments);
}
