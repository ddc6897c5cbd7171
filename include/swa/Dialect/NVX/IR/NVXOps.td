#ifndef SWA_DIALECT_NVX_IR_NVXOPS_TD
#define SWA_DIALECT_NVX_IR_NVXOPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def NVX_Dialect : Dialect {
  let name = "nvx";
  let cppNamespace = "::mlir::nvx";
  let summary = "Single PTX instructions that the `nvvm` dialect lacks";
  let description = [{
    These ops stand beside `nvvm` ops in thread-level IR. They become inline
    assembly only in the last step, so that the simulator reads typed ops
    instead of strings.
  }];
}

class NVX_Op<string mnemonic, list<Trait> traits = []>
    : Op<NVX_Dialect, mnemonic, traits>;

def NVX_Registers : FixedVectorOfRankAndType<[1], [F32, I32]>;

def NVX_WgmmaOp : NVX_Op<"wgmma", [
    OptionalTypesMatchWith<"the sum is shaped like the result", "result", "acc",
                           "$_self">]> {
  let summary = "One `wgmma.mma_async` of shape 64 x N x 16";
  let description = [{
    Starts `acc + a * b` for the warpgroup; without `acc`, `a * b`. Each thread
    holds N / 2 sums. `a` is a matrix descriptor or four registers, and `b` is
    a descriptor. Both are K-major, unless `a_m_major` or `b_n_major` is set.

    `result` may be read only through an `nvx.pin` that follows the wait for
    this instruction's group, or as the `acc` of the next `nvx.wgmma`.

    ```mlir
    func.func @step(%a: vector<4xi32>, %b: i64, %acc: vector<32xf32>)
        -> vector<32xf32> {
      %d = nvx.wgmma bf16 %a, %b, %acc {b_n_major}
          : vector<4xi32> -> vector<32xf32>
      return %d : vector<32xf32>
    }
    ```
  }];
  let arguments = (ins
    TypeAttrOf<AnyTypeOf<[F16, BF16]>>:$element_type,
    AnyTypeOf<[I64, FixedVectorOfLengthAndType<[4], [I32]>]>:$a, I64:$b,
    Optional<FixedVectorOfRankAndType<[1], [F32]>>:$acc, UnitAttr:$b_n_major,
    UnitAttr:$a_m_major);
  let results = (outs FixedVectorOfRankAndType<[1], [F32]>:$result);
  let assemblyFormat = [{
    $element_type $a `,` $b (`,` $acc^)? attr-dict `:` type($a) `->`
    type($result)
  }];
  let hasVerifier = 1;
}

def NVX_PinOp : NVX_Op<"pin", [SameOperandsAndResultType]> {
  let summary = "Holds values in their registers at this point";
  let description = [{
    Returns its operand and emits no instruction, but is not moved across
    other effects. Before a `wgmma.fence` it forces the operands to be ready;
    after a wait it keeps reads of the sums, and reuse of the `a` registers,
    behind that wait.
  }];
  let arguments = (ins NVX_Registers:$source);
  let results = (outs NVX_Registers:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

#endif // SWA_DIALECT_NVX_IR_NVXOPS_TD
