#ifndef SWA_DIALECT_SWA_IR_SWAATTRS_TD
#define SWA_DIALECT_SWA_IR_SWAATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "swa/Dialect/SWA/IR/SWABase.td"

def SWA_Layout : I32Enum<"Layout", "order of the dimensions", [
    I32EnumCase<"BSHD", 0, "bshd">, I32EnumCase<"BHSD", 1, "bhsd">]> {
  let cppNamespace = "::mlir::swa";
}
def SWA_LayoutAttr : EnumAttr<SWA_Dialect, SWA_Layout, "layout">;

def SWA_Combiner : I32Enum<"Combiner", "how a reduction combines", [
    I32EnumCase<"Add", 0, "add">, I32EnumCase<"Max", 1, "max">,
    I32EnumCase<"PositiveMax", 2, "positive_max">]> {
  let cppNamespace = "::mlir::swa";
}
def SWA_CombinerAttr : EnumAttr<SWA_Dialect, SWA_Combiner, "combiner">;

def SWA_MaskAttr : AttrDef<SWA_Dialect, "Mask"> {
  let mnemonic = "mask";
  let summary = "Which keys a query sees";
  let description = [{
    A query at position `p` sees key `j` when

        (p - window < j <= p + lookahead and j / chunk == p / chunk
         or j < sink_tokens) and (j <= p or not causal)

    A bound that is left out does not apply: without `causal` or `lookahead`
    the window is open to the right. `lookahead` excludes `causal`.

    `window`, `lookahead` and `sink_tokens` take one number, or a list with
    one entry per KV head. `none` is a head without that bound.

    ```mlir
    #streaming = #swa.mask<causal, window = 1024, sink_tokens = 4>
    #two_sided = #swa.mask<window = 65, lookahead = 64>
    #per_head = #swa.mask<causal, window = [256, none], sink_tokens = [16, 0]>
    #everything = #swa.mask<>
    ```
  }];
  let parameters = (ins
    "bool":$causal,
    ArrayRefParameter<"int64_t", "empty, one entry, or one per head">:$window,
    ArrayRefParameter<"int64_t", "like the window">:$lookahead,
    "std::optional<int64_t>":$chunk,
    ArrayRefParameter<"int64_t", "like the window">:$sink_tokens);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The entry of `window` or `lookahead` that is written `none`.
    static constexpr int64_t kNone = std::numeric_limits<int64_t>::max();
  }];
}

class SWA_Count<string summary>
    : OptionalParameter<"std::optional<int64_t>", summary>;
class SWA_Switch<string summary>
    : OptionalParameter<"std::optional<bool>", summary> {
  let printer = [{ $_printer << (*$_self ? "true" : "false") }];
  let parser = [{ ::mlir::swa::parseSwitch($_parser) }];
}

def SWA_ScheduleAttr : AttrDef<SWA_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "How attention is cut into tiles and overlapped";
  let description = [{
    A schedule never changes the result beyond rounding. Any subset of its
    fields may be pinned; `swa-choose-schedule` fills in the others.
    It leaves out `producers` where true, `blocks` where 1, `widener` and `runs`
    where false, and `prefetch` where 0.

    With `prefetch`, the scalar code before the loads also runs while the
    previous kernel may still be writing the tables that it reads. It must stay
    inside its arrays whatever they hold, as that of the whole ops does.

    ```mlir
    #pinned = #swa.schedule<team = 2, key_tile = 128, overlap = true>
    ```
  }];
  let parameters = (ins
    SWA_Count<"rows of a query tile">:$query_tile,
    SWA_Count<"query heads packed into those rows">:$heads,
    SWA_Count<"query tiles that share each load of keys">:$team,
    SWA_Count<"keys of a tile inside the band">:$key_tile,
    SWA_Count<"keys of the tile that holds the band's edges">:$edge_tile,
    SWA_Count<"output columns computed in one sweep">:$value_tile,
    SWA_Count<"buffers for tiles that a team shares">:$stages,
    SWA_Count<"buffers for each member's own tiles">:$query_stages,
    SWA_Switch<"each member takes its own slice of the edge tile">:$stagger,
    SWA_Switch<"run a tile's softmax beside the previous product">:$overlap,
    SWA_Switch<"members take turns at their products with `overlap` or a stack, else at their exponentials">:$take_turns,
    SWA_Switch<"keep the query tile in registers">:$query_in_registers,
    SWA_Switch<"the output leaves through the queries' buffer">:$in_place,
    SWA_Switch<"warps of their own load the tiles">:$producers,
    SWA_Count<"blocks on each multiprocessor">:$blocks,
    SWA_Switch<"a warpgroup of its own widens fp8">:$widener,
    SWA_Count<"steps of a block's first sweep to fetch ahead">:$prefetch,
    SWA_Switch<"a decoding block takes a run of segments, and merges those that start a row">:$runs);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif // SWA_DIALECT_SWA_IR_SWAATTRS_TD
