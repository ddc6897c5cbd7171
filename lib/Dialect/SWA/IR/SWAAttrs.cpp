//===- SWAAttrs.cpp - Masks and schedules ---------------------------------===//

#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::swa;

namespace mlir::swa {
static FailureOr<std::optional<bool>> parseSwitch(AsmParser &parser) {
  BoolAttr value;
  if (parser.parseAttribute(value))
    return failure();
  return std::optional(value.getValue());
}
} // namespace mlir::swa

#include "swa/Dialect/SWA/IR/SWAEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "swa/Dialect/SWA/IR/SWAAttrs.cpp.inc"

void SWADialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "swa/Dialect/SWA/IR/SWAAttrs.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// MaskAttr
//===----------------------------------------------------------------------===//

/// Parses `= entry` or `= [entry, ...]`.
static ParseResult parsePerHead(AsmParser &parser,
                                SmallVectorImpl<int64_t> &entries,
                                bool allowNone) {
  auto parseEntry = [&]() -> ParseResult {
    int64_t &entry = entries.emplace_back(MaskAttr::kNone);
    if (allowNone && succeeded(parser.parseOptionalKeyword("none")))
      return success();
    return parser.parseInteger(entry);
  };
  if (parser.parseEqual())
    return failure();
  if (failed(parser.parseOptionalLSquare()))
    return parseEntry();
  return failure(parser.parseCommaSeparatedList(parseEntry) ||
                 parser.parseRSquare());
}

Attribute MaskAttr::parse(AsmParser &parser, Type) {
  SMLoc start = parser.getCurrentLocation();
  SmallVector<int64_t> window, lookahead, sinkTokens;
  std::optional<int64_t> chunk;
  llvm::StringSet<> seen;
  auto parseField = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    StringRef name;
    if (parser.parseKeyword(&name))
      return failure();
    if (!seen.insert(name).second)
      return parser.emitError(loc) << "'" << name << "' is given twice";
    if (name == "causal")
      return success();
    if (name == "window")
      return parsePerHead(parser, window, /*allowNone=*/true);
    if (name == "lookahead")
      return parsePerHead(parser, lookahead, /*allowNone=*/true);
    if (name == "sink_tokens")
      return parsePerHead(parser, sinkTokens, /*allowNone=*/false);
    if (name == "chunk")
      return failure(parser.parseEqual() ||
                     parser.parseInteger(chunk.emplace()));
    return parser.emitError(loc)
           << "a mask has no '" << name << "'; expected 'causal', 'window', "
           << "'lookahead', 'chunk' or 'sink_tokens'";
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     parseField))
    return {};
  return parser.getChecked<MaskAttr>(
      start, parser.getContext(), seen.contains("causal"), ArrayRef(window),
      ArrayRef(lookahead), chunk, ArrayRef(sinkTokens));
}

void MaskAttr::print(AsmPrinter &printer) const {
  raw_ostream &os = printer.getStream();
  llvm::ListSeparator comma;
  auto printPerHead = [&](StringRef name, ArrayRef<int64_t> entries,
                          bool allowNone) {
    if (entries.empty())
      return;
    bool isList = entries.size() > 1;
    os << comma << name << " = " << (isList ? "[" : "");
    llvm::interleaveComma(entries, os, [&](int64_t entry) {
      os << (allowNone && entry == kNone ? "none" : std::to_string(entry));
    });
    os << (isList ? "]" : "");
  };
  os << '<';
  if (getCausal())
    os << comma << "causal";
  printPerHead("window", getWindow(), /*allowNone=*/true);
  printPerHead("lookahead", getLookahead(), /*allowNone=*/true);
  if (std::optional<int64_t> chunk = getChunk())
    os << comma << "chunk = " << *chunk;
  printPerHead("sink_tokens", getSinkTokens(), /*allowNone=*/false);
  os << '>';
}

LogicalResult MaskAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               bool causal, ArrayRef<int64_t> window,
                               ArrayRef<int64_t> lookahead,
                               std::optional<int64_t> chunk,
                               ArrayRef<int64_t> sinkTokens) {
  auto atLeast = [&](StringRef name, ArrayRef<int64_t> entries,
                     int64_t least) -> LogicalResult {
    for (int64_t entry : entries)
      if (entry < least)
        return emitError() << "'" << name << "' is " << entry
                           << "; expected at least " << least;
    return success();
  };
  if (causal && !lookahead.empty())
    return emitError() << "'lookahead' is given with 'causal'; expected at "
                       << "most one of them";
  return failure(failed(atLeast("window", window, 1)) ||
                 failed(atLeast("lookahead", lookahead, 0)) ||
                 failed(atLeast("chunk", chunk.value_or(1), 1)) ||
                 failed(atLeast("sink_tokens", sinkTokens, 0)));
}

//===----------------------------------------------------------------------===//
// ScheduleAttr
//===----------------------------------------------------------------------===//

LogicalResult ScheduleAttr::verify(
    function_ref<InFlightDiagnostic()> emitError,
    std::optional<int64_t> queryTile, std::optional<int64_t> heads,
    std::optional<int64_t> team, std::optional<int64_t> keyTile,
    std::optional<int64_t> edgeTile, std::optional<int64_t> valueTile,
    std::optional<int64_t> stages, std::optional<int64_t> queryStages,
    std::optional<bool> /*stagger*/, std::optional<bool> /*overlap*/,
    std::optional<bool> /*takeTurns*/, std::optional<bool> /*queryInRegisters*/,
    std::optional<bool> /*inPlace*/, std::optional<bool> /*producers*/,
    std::optional<int64_t> blocks, std::optional<bool> /*widener*/,
    std::optional<int64_t> prefetch, std::optional<bool> /*runs*/) {
  struct Rule {
    StringRef name;
    std::optional<int64_t> value;
    int64_t step, most;
  };
  for (auto [name, value, step, most] :
       {Rule{"query_tile", queryTile, 1, 256}, Rule{"heads", heads, 1, 256},
        Rule{"team", team, 1, 4}, Rule{"key_tile", keyTile, 16, 256},
        Rule{"edge_tile", edgeTile, 16, 256},
        Rule{"value_tile", valueTile, 16, kMaxHeadSize},
        Rule{"stages", stages, 1, 16},
        // Zero is allowed too: a member's own tiles then stay in registers.
        Rule{"query_stages", queryStages == 0 ? std::nullopt : queryStages, 1,
             8},
        Rule{"blocks", blocks, 1, 4},
        Rule{"prefetch", prefetch == 0 ? std::nullopt : prefetch, 1, 16}}) {
    if (!value || (*value >= step && *value <= most && *value % step == 0))
      continue;
    return emitError() << "'" << name << "' is " << *value << "; expected "
                       << (step == 1 ? "a number" : "a multiple of 16")
                       << " from " << step << " to " << most;
  }
  return success();
}
