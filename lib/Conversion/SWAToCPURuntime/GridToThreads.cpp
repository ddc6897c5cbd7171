//===- GridToThreads.cpp - Run each grid on the pool of host threads ------===//

#include "swa/CPU/Passes.h"
#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::swa {
#define GEN_PASS_DEF_CONVERTGRIDTOTHREADSPASS
#include "swa/CPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

/// A cast to or from an LLVM type. It cancels once the other side is lowered.
static Value castTo(ImplicitLocOpBuilder &b, Type type, Value value) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

static Value createI64(ImplicitLocOpBuilder &b, int64_t value) {
  return arith::ConstantIntOp::create(b, value, 64);
}

namespace {
/// Lowers one grid. What its body takes from the function around it travels in
/// a struct on the caller's stack: the *context*.
class GridOutliner {
public:
  GridOutliner(GridOp grid, const LLVMTypeConverter &converter)
      : grid(grid), converter(converter), b(grid.getLoc(), grid),
        pointer(b.getType<LLVM::LLVMPointerType>()) {}

  LogicalResult run(SymbolTable &symbols);

private:
  LogicalResult findCaptures();
  func::FuncOp createBody(StringRef name);
  Value createContext(func::FuncOp caller);
  /// The sizes of the grid and of its team, as i64.
  SmallVector<Value> createExtents(ValueRange sizes);

  GridOp grid;
  const LLVMTypeConverter &converter;
  ImplicitLocOpBuilder b;
  Type pointer;

  SmallVector<Operation *> constants;
  SmallVector<Value> captures;
  LLVM::LLVMStructType contextType;
  int64_t scratchBytes = 0;
};

struct ConvertGridToThreads
    : swa::impl::ConvertGridToThreadsPassBase<ConvertGridToThreads> {
  void runOnOperation() override {
    LLVMTypeConverter converter(&getContext());
    SymbolTable symbols(getOperation());
    SmallVector<GridOp> grids;
    getOperation().walk([&](GridOp grid) { grids.push_back(grid); });
    for (GridOp grid : grids)
      if (failed(GridOutliner(grid, converter).run(symbols)))
        return signalPassFailure();
  }
};
} // namespace

LogicalResult GridOutliner::findCaptures() {
  SetVector<Value> used(llvm::from_range, grid.getSizes());
  getUsedValuesDefinedAbove(grid.getRegion(), grid.getRegion(), used);
  SmallVector<Type> fields;
  for (Value value : used) {
    if (matchPattern(value, m_Constant())) {
      constants.push_back(value.getDefiningOp());
      continue;
    }
    captures.push_back(value);
    fields.push_back(converter.convertType(value.getType()));
    if (!fields.back())
      return grid.emitOpError() << "captures a value of type "
                                << value.getType() << "; expected no tiles";
  }
  contextType = LLVM::LLVMStructType::getLiteral(b.getContext(), fields);
  return success();
}

SmallVector<Value> GridOutliner::createExtents(ValueRange sizes) {
  SmallVector<Value> extents;
  for (Value size : sizes) {
    Value wide = arith::ExtSIOp::create(b, b.getI64Type(), size);
    extents.push_back(arith::MaxSIOp::create(b, wide, createI64(b, 0)));
  }
  extents.push_back(createI64(b, grid.getTeamAttr().getInt()));
  return extents;
}

func::FuncOp GridOutliner::createBody(StringRef name) {
  auto body = func::FuncOp::create(
      b.getLoc(), name,
      b.getFunctionType({pointer, b.getI64Type(), pointer}, {}));
  body.setPrivate();
  // Loads from the arrays may then move across stores to the scratch memory.
  body.setArgAttr(2, LLVM::LLVMDialect::getNoAliasAttrName(), b.getUnitAttr());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(body.addEntryBlock());

  IRMapping mapping;
  for (Operation *constant : constants)
    b.clone(*constant, mapping);
  Value context = LLVM::LoadOp::create(b, contextType, body.getArgument(0));
  for (auto [field, capture] : llvm::enumerate(captures))
    mapping.map(capture, castTo(b, capture.getType(),
                                LLVM::ExtractValueOp::create(
                                    b, context, static_cast<int64_t>(field))));

  SmallVector<Value> extents = createExtents(llvm::map_to_vector(
      grid.getSizes(), [&](Value size) { return mapping.lookup(size); }));
  Value rest = body.getArgument(1);
  for (auto [coordinate, extent] : llvm::reverse(
           llvm::zip_equal(grid.getBody()->getArguments(), extents))) {
    mapping.map(coordinate, arith::TruncIOp::create(
                                b, b.getI32Type(),
                                arith::RemUIOp::create(b, rest, extent)));
    rest = arith::DivUIOp::create(b, rest, extent);
  }

  for (Operation &op : *grid.getBody()) {
    auto alloca = dyn_cast<memref::AllocaOp>(op);
    if (!alloca || scratchBytes != 0 || !alloca.getType().hasStaticShape() ||
        alloca.getType() !=
            MemRefType::get(alloca.getType().getNumElements(), b.getI8Type())) {
      b.clone(op, mapping);
      continue;
    }
    MemRefType type = alloca.getType();
    scratchBytes = type.getNumElements();
    Value descriptor = MemRefDescriptor::fromStaticShape(
        b, b.getLoc(), converter, type, body.getArgument(2));
    mapping.map(alloca.getResult(), castTo(b, type, descriptor));
  }
  func::ReturnOp::create(b);
  return body;
}

Value GridOutliner::createContext(func::FuncOp caller) {
  Value fields = LLVM::PoisonOp::create(b, contextType);
  for (auto [field, capture] : llvm::enumerate(captures))
    fields = LLVM::InsertValueOp::create(
        b, fields, castTo(b, contextType.getBody()[field], capture),
        static_cast<int64_t>(field));
  // Allocated once, even if the grid is in a loop.
  auto entry = ImplicitLocOpBuilder::atBlockBegin(b.getLoc(), &caller.front());
  Value context =
      LLVM::AllocaOp::create(entry, pointer, contextType, createI64(entry, 1));
  LLVM::StoreOp::create(b, fields, context);
  return context;
}

LogicalResult GridOutliner::run(SymbolTable &symbols) {
  auto caller = grid->getParentOfType<func::FuncOp>();
  if (!caller || caller->getParentOp() != symbols.getOp())
    return grid.emitOpError() << "is not in a 'func.func' of the top module";
  if (failed(findCaptures()))
    return failure();
  func::FuncOp body = createBody((caller.getName() + ".grid").str());
  symbols.insert(body, caller->getIterator());

  Type i64 = b.getI64Type();
  FunctionType runGridType =
      b.getFunctionType({body.getFunctionType(), pointer, i64, i64}, {});
  if (!symbols.lookup(kRunGridSymbol)) {
    auto declaration =
        func::FuncOp::create(b.getLoc(), kRunGridSymbol, runGridType);
    declaration.setPrivate();
    symbols.insert(declaration, body->getIterator());
  }

  Value points = createI64(b, 1);
  for (Value extent : createExtents(grid.getSizes()))
    points = b.createOrFold<arith::MulIOp>(extent, points);
  Value address = func::ConstantOp::create(b, body.getFunctionType(),
                                           SymbolRefAttr::get(body));
  func::CallOp::create(b, kRunGridSymbol, TypeRange(),
                       ValueRange{address, createContext(caller), points,
                                  createI64(b, scratchBytes)});
  grid.erase();
  return success();
}
