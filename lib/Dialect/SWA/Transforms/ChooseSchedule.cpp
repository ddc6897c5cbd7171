//===- ChooseSchedule.cpp - Complete the schedule of each whole op --------===//

#include "swa/Dialect/SWA/Transforms/Passes.h"
#include "swa/Dialect/SWA/Transforms/Schedule.h"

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
  return chooseForGPU(op, *chip);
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
  }
};
} // namespace
