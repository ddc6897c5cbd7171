//===- Interfaces.h - External models of swa.attention ----------*- C++ -*-===//

#ifndef SWA_TENSORS_INTERFACES_H
#define SWA_TENSORS_INTERFACES_H

namespace mlir {
class DialectRegistry;

namespace swa {

/// The op overwrites `out` and `lse` without reading them.
void registerBufferizableOpInterfaceExternalModels(DialectRegistry &registry);

/// `TilingInterface` and `ReifyRankedShapedTypeOpInterface`, on tensors. The
/// loops are the batch, the KV heads and the queries; packed sequences have
/// only the KV heads. A tile of heads must have a static size, and a static
/// offset too if the heads have different masks.
void registerTilingInterfaceExternalModels(DialectRegistry &registry);

/// The dialects that `swa-bufferize` accepts around attention, with the models
/// that bufferize their ops.
void registerBufferizableDialects(DialectRegistry &registry);

} // namespace swa
} // namespace mlir

#endif // SWA_TENSORS_INTERFACES_H
