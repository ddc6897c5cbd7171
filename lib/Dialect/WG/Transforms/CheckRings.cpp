//===- CheckRings.cpp - Refuse rings that are too short -------------------===//

#include "swa/Dialect/WG/IR/WG.h"
#include "swa/Dialect/WG/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <set>

namespace mlir::wg {
#define GEN_PASS_DEF_CHECKRINGSPASS
#include "swa/Dialect/WG/Transforms/Passes.h.inc"
} // namespace mlir::wg

using namespace mlir;
using namespace mlir::wg;

namespace {

/// Runs a role abstractly, numbering the buffers that it receives.
class RingChecker {
public:
  LogicalResult run(Block &block) {
    return failure(
        llvm::any_of(block, [&](Operation &op) { return failed(visit(&op)); }));
  }

private:
  struct Ticket {
    RingOp ring;
    int64_t number = 0;
  };
  struct RingState {
    int64_t received = 0;
    std::set<int64_t> held;
  };

  LogicalResult visit(Operation *op);
  LogicalResult visitLoop(scf::ForOp loop);
  /// Checks that `buffer` can be full by the time of `op`.
  LogicalResult checkRoom(Operation *op, Value buffer);

  void forward(ValueRange from, ValueRange to) {
    auto values = llvm::map_to_vector(
        from, [&](Value value) { return tickets.lookup(value); });
    for (auto [value, ticket] : llvm::zip_equal(to, values))
      tickets[value] = ticket;
  }

  DenseMap<Value, Ticket> tickets;
  DenseMap<Operation *, RingState> rings;
};

} // namespace

LogicalResult RingChecker::visit(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return visitLoop(loop);
  if (auto wait = dyn_cast<WaitOp>(op))
    return checkRoom(wait, wait.getBuffer());

  if (auto receive = dyn_cast<ReceiveOp>(op)) {
    auto ring = receive.getRing().getDefiningOp<RingOp>();
    RingState &state = rings[ring];
    state.held.insert(state.received);
    tickets[receive] = {ring, state.received++};
    // Consumers that fill a buffer themselves have done so by now.
    if (op->getParentOfType<RolesOp>().getProducers().empty())
      return checkRoom(receive, receive);
  } else if (auto slice = dyn_cast<SliceOp>(op)) {
    forward(slice.getSource(), slice.getBuffer());
  } else if (auto release = dyn_cast<ReleaseOp>(op)) {
    Ticket ticket = tickets.lookup(release.getBuffer());
    rings[ticket.ring].held.erase(ticket.number);
  }
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (failed(run(block)))
        return failure();
  return success();
}

LogicalResult RingChecker::visitLoop(scf::ForOp loop) {
  // The second step shows what is held across the back edge.
  forward(loop.getInitArgs(), loop.getRegionIterArgs());
  for (int step = 0; step < 2; ++step) {
    if (failed(run(*loop.getBody())))
      return failure();
    forward(loop.getYieldedValues(), loop.getRegionIterArgs());
  }
  forward(loop.getRegionIterArgs(), loop.getResults());
  return success();
}

LogicalResult RingChecker::checkRoom(Operation *op, Value buffer) {
  auto [ring, number] = tickets.lookup(buffer);
  if (!ring || rings[ring].held.empty())
    return success();
  int64_t needed = number - *rings[ring].held.begin() + 1;
  if (needed <= static_cast<int64_t>(ring.getStages()))
    return success();
  InFlightDiagnostic error = ring.emitOpError();
  error << "has " << ring.getStages() << " 'stages'; expected at least "
        << needed << ", the buffers in use at once";
  error.attachNote(op->getLoc()) << "this wait would never end";
  return error;
}

namespace {
struct CheckRings : wg::impl::CheckRingsPassBase<CheckRings> {
  void runOnOperation() override {
    getOperation()->walk([&](RolesOp roles) {
      for (Region *role : roles.getRegions())
        if (failed(RingChecker().run(role->front())))
          signalPassFailure();
    });
    markAllAnalysesPreserved();
  }
};
} // namespace
