#ifndef SWA_DIALECT_SWA_IR_SWABASE_TD
#define SWA_DIALECT_SWA_IR_SWABASE_TD

include "mlir/IR/OpBase.td"

def SWA_Dialect : Dialect {
  let name = "swa";
  let cppNamespace = "::mlir::swa";
  let summary = "Attention with sliding windows, sinks and causal masks";
  let description = [{
    The dialect has two levels. *Whole ops* say what to compute and know
    nothing of tiles or chips. *Tile ops* say which tiles are visited and in
    which order, and know nothing of threads or barriers.

    A tile is a static two-dimensional `tensor`. One value per row is a tile
    of one column. The elementwise ops of `arith` and `math` apply to tiles,
    `scf.for` sweeps over them, and positions are `i32`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let extraClassDeclaration = [{
  private:
    void registerAttributes();
  }];
}

class SWA_Op<string mnemonic, list<Trait> traits = []>
    : Op<SWA_Dialect, mnemonic, traits>;

class SWA_TileOf<list<Type> elements>
    : RankedTensorOf<elements, [HasAnyRankOfPred<[2]>, HasStaticShapePred],
                     "static 2-D tile">;
def SWA_Tile : SWA_TileOf<[AnyFloat, AnySignlessInteger]>;
def SWA_FloatTile : SWA_TileOf<[AnyFloat]>;
def SWA_F32Tile : SWA_TileOf<[F32]>;
def SWA_I32Tile : SWA_TileOf<[I32]>;

#endif // SWA_DIALECT_SWA_IR_SWABASE_TD
