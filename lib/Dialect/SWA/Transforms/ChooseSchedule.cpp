//===- ChooseSchedule.cpp - Complete the schedule of each whole op --------===//

#include "AmpereSchedule.h"

#include "swa/Dialect/SWA/Transforms/Passes.h"

namespace mlir::swa {
#define GEN_PASS_DEF_CHOOSESCHEDULEPASS
#include "swa/Dialect/SWA/Transforms/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

template <typename OpTy>
static FailureOr<Schedule> choose(OpTy op, StringRef target) {
  if (target == "cpu")
    return chooseForCPU(op);
  FailureOr<Chip> chip = Chip::get(target, op.getLoc());
  if (failed(chip))
    return failure();
  if (takesAmpereSchedule(op, *chip))
    return chooseForAmpere(op, *chip);
  return chooseForGPU(op, *chip);
}

static FailureOr<BackwardSchedule> choose(AttentionBackwardOp op,
                                          StringRef target) {
  if (target == "cpu")
    return chooseBackwardForCPU(op);
  FailureOr<Chip> chip = Chip::get(target, op.getLoc());
  if (failed(chip))
    return failure();
  if (takesAmpereSchedule(op, *chip))
    return chooseForAmpere(op, *chip);
  return chooseBackwardForGPU(op, *chip);
}

namespace {
struct ChooseSchedule : swa::impl::ChooseSchedulePassBase<ChooseSchedule> {
  using Base::Base;

  void runOnOperation() override {
    auto complete = [&](auto op) {
      FailureOr<Schedule> schedule = choose(op, target);
      if (failed(schedule))
        return signalPassFailure();
      op.setScheduleAttr(schedule->getAttr(op.getContext()));
    };
    getOperation()->walk([&](AttentionOp op) { complete(op); });
    getOperation()->walk([&](DecodeOp op) { complete(op); });
    getOperation()->walk([&](AttentionBackwardOp op) {
      FailureOr<BackwardSchedule> schedule = choose(op, target);
      if (failed(schedule))
        return signalPassFailure();
      if (op.getSweeps().value_or(schedule->sweeps) != schedule->sweeps) {
        op.emitOpError() << "has 'sweeps' " << stringifySweeps(*op.getSweeps())
                         << "; without Hopper's lowering, expected "
                         << stringifySweeps(schedule->sweeps);
        return signalPassFailure();
      }
      op.setScheduleAttr(schedule->queries.getAttr(op.getContext()));
      op.setKeyScheduleAttr(schedule->keys.getAttr(op.getContext()));
      op.setSweeps(schedule->sweeps);
    });
  }
};
} // namespace
