//===- TileOps.cpp - Grids, tile accesses and tile arithmetic -------------===//

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Utils/Chip.h"

#include "mlir/IR/Builders.h"

#include <numeric>

using namespace mlir;
using namespace mlir::swa;

//===----------------------------------------------------------------------===//
// GridOp
//===----------------------------------------------------------------------===//

void GridOp::build(OpBuilder &builder, OperationState &state, ValueRange sizes,
                   int64_t team, ScheduleAttr schedule, Value counter) {
  state.addOperands(sizes);
  if (counter)
    state.addOperands(counter);
  auto &properties = state.getOrAddProperties<Properties>();
  properties.operandSegmentSizes = {static_cast<int32_t>(sizes.size()),
                                    counter ? 1 : 0};
  properties.team = builder.getI64IntegerAttr(team);
  properties.schedule = schedule;
  Block &body = state.addRegion()->emplaceBlock();
  for (size_t i = 0; i <= sizes.size(); ++i)
    body.addArgument(builder.getI32Type(), state.location);
}

ParseResult GridOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<OpAsmParser::UnresolvedOperand> sizes;
  Type i32 = parser.getBuilder().getI32Type();
  int64_t team = 0;
  if (parser.parseArgumentList(arguments, AsmParser::Delimiter::Paren) ||
      parser.parseKeyword("in") ||
      parser.parseOperandList(sizes, AsmParser::Delimiter::Paren) ||
      parser.resolveOperands(sizes, i32, state.operands) ||
      parser.parseKeyword("team") ||
      parser.parseArgument(arguments.emplace_back()) ||
      parser.parseKeyword("of") || parser.parseInteger(team))
    return failure();
  OpAsmParser::UnresolvedOperand counter;
  Type counterType;
  bool hasCounter = succeeded(parser.parseOptionalKeyword("counter"));
  if ((hasCounter &&
       (parser.parseLParen() || parser.parseOperand(counter) ||
        parser.parseColonType(counterType) || parser.parseRParen() ||
        parser.resolveOperand(counter, counterType, state.operands))) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes))
    return failure();
  state.getOrAddProperties<Properties>().operandSegmentSizes = {
      static_cast<int32_t>(sizes.size()), hasCounter};
  state.addAttribute(getTeamAttrName(state.name),
                     parser.getBuilder().getI64IntegerAttr(team));
  for (OpAsmParser::Argument &argument : arguments)
    argument.type = i32;
  return parser.parseRegion(*state.addRegion(), arguments);
}

void GridOp::print(OpAsmPrinter &printer) {
  printer << " (" << getPoint() << ") in (" << getSizes() << ") team "
          << getMember() << " of " << getTeam();
  if (Value counter = getCounter())
    printer << " counter(" << counter << " : " << counter.getType() << ')';
  printer.printOptionalAttrDictWithKeyword(
      (*this)->getAttrs(), {getTeamAttrName(), getOperandSegmentSizeAttr()});
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
}

void GridOp::getAsmBlockArgumentNames(Region &region,
                                      OpAsmSetValueNameFn setName) {
  if (region.getNumArguments() > 0)
    setName(region.getArguments().back(), "member");
}

LogicalResult GridOp::verify() {
  TypeRange types = getBody()->getArgumentTypes();
  if (types.size() != getSizes().size() + 1 ||
      !llvm::all_of(types, [](Type type) { return type.isInteger(32); }))
    return emitOpError() << "expected an i32 argument for each of the "
                         << getSizes().size() << " sizes and for the member";
  if ((*this)->getParentOfType<GridOp>())
    return emitOpError() << "is inside another grid";
  // Lowerings spend time on each member.
  constexpr uint64_t kLargestTeam = 1024;
  if (getTeam() > kLargestTeam)
    return emitOpError() << "has a 'team' of " << getTeam()
                         << "; expected at most " << kLargestTeam;
  return success();
}

//===----------------------------------------------------------------------===//
// LoadOp and StoreOp
//===----------------------------------------------------------------------===//

LogicalResult swa::verifyBox(Operation *op, MemRefType array,
                             ValueRange indices, ArrayRef<int64_t> box,
                             ShapedType tile, Value begin, Value end,
                             std::optional<uint64_t> dim) {
  if (std::ssize(indices) != array.getRank() || box.size() != indices.size() ||
      box.empty())
    return op->emitOpError()
           << "has " << indices.size() << " indices and a box of rank "
           << box.size() << "; expected the array's rank, " << array.getRank()
           << ", and at least 1";
  if (array.getElementType() != tile.getElementType())
    return op->emitOpError() << "tile holds " << tile.getElementType()
                             << "; expected " << array.getElementType();

  int64_t columns = tile.getDimSize(1);
  if (columns != 1 && box.back() != columns)
    return op->emitOpError() << "box has " << box.back() << " columns; "
                             << "expected the tile's " << columns;
  ArrayRef<int64_t> rowDims = columns == 1 ? box : box.drop_back();
  int64_t room = tile.getDimSize(0);
  for (int64_t size : rowDims)
    room = size > 0 ? room / size : 0;
  if (room == 0 || columns == 0)
    return op->emitOpError() << "box is [" << box << "]; expected positive "
                             << "sizes that fit in " << tile;

  if (!begin != !end || !begin != !dim)
    return op->emitOpError() << "takes all of 'begin', 'end' and 'dim' or none";
  if (dim && *dim >= rowDims.size())
    return op->emitOpError()
           << "is bounded along dimension " << *dim << "; expected one of the "
           << rowDims.size() << " that give rows";
  return success();
}

LogicalResult LoadOp::verify() {
  return verifyBox(*this, getArray().getType(), getIndices(), getBox(),
                   getType(), getBegin(), getEnd(), getDim());
}

LogicalResult StoreOp::verify() {
  return verifyBox(*this, getArray().getType(), getIndices(), getBox(),
                   getTile().getType(), getBegin(), getEnd(), getDim());
}

//===----------------------------------------------------------------------===//
// ConcatOp and SliceOp
//===----------------------------------------------------------------------===//

LogicalResult ConcatOp::verify() {
  int64_t rows = 0;
  for (Type type : getParts().getTypes()) {
    auto part = cast<ShapedType>(type);
    if (part.getDimSize(1) != getType().getDimSize(1))
      return emitOpError() << "a part has " << part.getDimSize(1)
                           << " columns; expected " << getType().getDimSize(1);
    rows += part.getDimSize(0);
  }
  if (rows != getType().getDimSize(0))
    return emitOpError() << "parts have " << rows << " rows; expected "
                         << getType().getDimSize(0);
  return success();
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  return getParts().size() == 1 ? getParts().front() : OpFoldResult();
}

LogicalResult swa::verifyColumns(Operation *op, ShapedType part,
                                 ShapedType whole, int64_t step) {
  if (part.getDimSize(0) != whole.getDimSize(0) ||
      !takesWholePanels(part.getDimSize(1), whole.getDimSize(1)) ||
      step % kPanelColumns != 0)
    return op->emitOpError()
           << "takes " << part << " of " << whole << " in steps of " << step
           << "; expected all rows, and columns in multiples of "
           << kPanelColumns;
  return success();
}

LogicalResult GatherOp::verify() {
  int64_t rank = getArray().getType().getRank();
  if (rank == 0 || std::ssize(getIndices()) != rank)
    return emitOpError() << "has " << getIndices().size() << " indices; "
                         << "expected one for each of its array's " << rank
                         << " dimensions, and at least one";
  for (Type type : getIndices().getTypes())
    if (auto tile = dyn_cast<ShapedType>(type);
        tile && (tile.getDimSize(0) != getType().getDimSize(0) ||
                 (tile.getDimSize(1) != 1 &&
                  tile.getDimSize(1) != getType().getDimSize(1))))
      return emitOpError() << "has an index of " << tile << "; expected the "
                           << "rows of " << getType()
                           << ", and one or all of its columns";
  return success();
}

LogicalResult SliceOp::verify() {
  ShapedType source = getSource().getType();
  if (getColumns())
    return verifyColumns(*this, getType(), source, getStep());
  if (getType().getDimSize(0) > source.getDimSize(0) ||
      getType().getDimSize(1) != source.getDimSize(1))
    return emitOpError() << "result is " << getType() << "; expected the "
                         << "columns of " << source << " and no more rows";
  return success();
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  return getType() == getSource().getType() ? getSource() : OpFoldResult();
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

LogicalResult swa::verifyProduct(Operation *op, ShapedType lhs, ShapedType rhs,
                                 bool transposed, ShapedType acc) {
  int64_t inner = rhs.getDimSize(transposed ? 1 : 0);
  int64_t columns = rhs.getDimSize(transposed ? 0 : 1);
  if (lhs.getDimSize(1) != inner)
    return op->emitOpError()
           << "'lhs' has " << lhs.getDimSize(1) << " columns; expected the "
           << inner << (transposed ? " columns" : " rows") << " of 'rhs'";
  if (acc.getDimSize(0) != lhs.getDimSize(0) || acc.getDimSize(1) != columns)
    return op->emitOpError() << "'acc' is " << acc << "; expected "
                             << lhs.getDimSize(0) << "x" << columns;
  return success();
}

LogicalResult DotOp::verify() {
  return verifyProduct(*this,
                       transposeIf(getTransposedLhs(), getLhs().getType()),
                       getRhs().getType(), getTransposed(), getType());
}

LogicalResult BroadcastOp::verify() {
  auto source = dyn_cast<ShapedType>(getSource().getType());
  if (source && (source.getDimSize(0) != getType().getDimSize(0) ||
                 source.getDimSize(1) != 1))
    return emitOpError() << "source is " << source << "; expected a scalar or "
                         << getType().getDimSize(0) << "x1";
  return success();
}

OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  if (getSource().getType() == getType())
    return getSource();
  Attribute source = adaptor.getSource();
  if (auto splat = dyn_cast_if_present<SplatElementsAttr>(source))
    return splat.resizeSplat(getType());
  if (isa_and_present<IntegerAttr, FloatAttr>(source))
    return DenseElementsAttr::get(getType(), source);
  return {};
}

LogicalResult ReduceOp::verify() {
  ShapedType source = getSource().getType();
  int64_t columns = getType().getDimSize(1);
  if (source.getDimSize(0) != getType().getDimSize(0) || columns == 0 ||
      source.getDimSize(1) == 0 || source.getDimSize(1) % columns != 0)
    return emitOpError() << "result is " << getType() << "; expected the rows "
                         << "of " << source << " and a divisor of its columns";
  return success();
}

LogicalResult MaskOp::verify() {
  int64_t rows = getType().getDimSize(0);
  if (getNumOperands() % 2 == 0)
    return emitOpError() << "expected as many ends as beginnings";
  for (Type type : getOperands().drop_front().getTypes())
    if (cast<ShapedType>(type).getShape() != ArrayRef<int64_t>{rows, 1})
      return emitOpError() << "a bound is " << type << "; expected " << rows
                           << "x1";
  return success();
}
