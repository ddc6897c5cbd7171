#ifndef SWA_DIALECT_SWA_IR_ATTENTIONINTERFACE_TD
#define SWA_DIALECT_SWA_IR_ATTENTIONINTERFACE_TD

include "mlir/IR/OpBase.td"

class SWA_Getter<string type, string name>
    : InterfaceMethod<"The op's accessor of that name.", type, name>;

def SWA_AttentionOpInterface : OpInterface<"AttentionOpInterface"> {
  let cppNamespace = "::mlir::swa";
  let description = [{
    An op that has the operands and attributes of `swa.attention`, with their
    meaning. Addressing, masks and verification are written once against it.
  }];
  let methods = !foreach(name, [
      "Q", "K", "V", "QStart", "KvLen", "KvFirst", "CuSeqlensQ", "CuSeqlensK",
      "SinkLogits", "KAnchor", "VAnchor", "KScale", "VScale", "PageTable",
      "Out", "Lse"],
      SWA_Getter<"Value", "get" # name>) # [
    SWA_Getter<"MaskAttr", "getMask">,
    SWA_Getter<"Layout", "getLayout">,
    SWA_Getter<"FloatAttr", "getScaleAttr">,
    SWA_Getter<"FloatAttr", "getSoftcapAttr">,
    SWA_Getter<"std::optional<uint64_t>", "getExpectedQueries">,
    SWA_Getter<"ScheduleAttr", "getScheduleAttr">,
    InterfaceMethod<[{
      Every dimension of every array operand, with what it counts. Extents of
      one name are equal: the verifier checks the static ones, and whoever
      launches the op checks the others.
    }], "SmallVector<Extent>", "getExtents">
  ];

  let extraSharedClassDeclaration = [{
    /// Whether the sequences are packed along one token dimension.
    bool isPacked() { return $_op.getCuSeqlensQ() != nullptr; }

    /// Where `array`, shaped like `q`, keeps its positions and its heads.
    unsigned getLengthDim(Value array) {
      if (getShapeOf(array).size() == 3)
        return 0;
      return $_op.getLayout() == Layout::BSHD ? 1 : 2;
    }
    unsigned getHeadDim(Value array) {
      return getLengthDim(array) == 1 ? 2 : 1;
    }

    int64_t getQHeads() { return countHeads($_op.getQ()); }
    int64_t getKvHeads() { return countHeads($_op.getK()); }
    /// The query heads of each KV head.
    int64_t getGroup() { return getQHeads() / getKvHeads(); }
    /// The head size of `q` and `k`.
    int64_t getDim() { return getShapeOf($_op.getQ()).back(); }
    /// The head size of `v` and `out`.
    int64_t getVDim() { return getShapeOf($_op.getV()).back(); }
    /// `scale`, or its default.
    double getScaleOrDefault() {
      if (FloatAttr scale = $_op.getScaleAttr())
        return scale.getValueAsDouble();
      return 1 / std::sqrt(static_cast<double>(getDim()));
    }

  private:
    static ArrayRef<int64_t> getShapeOf(Value array) {
      return cast<ShapedType>(array.getType()).getShape();
    }
    int64_t countHeads(Value array) {
      return getShapeOf(array)[getHeadDim(array)];
    }

  public:
  }];
}

#endif // SWA_DIALECT_SWA_IR_ATTENTIONINTERFACE_TD
