#ifndef SWA_DIALECT_SWA_IR_SWAOPS_TD
#define SWA_DIALECT_SWA_IR_SWAOPS_TD

include "swa/Dialect/SWA/IR/AttentionOps.td"
include "swa/Dialect/SWA/IR/BackwardOps.td"
include "swa/Dialect/SWA/IR/CacheOps.td"
include "swa/Dialect/SWA/IR/RowOps.td"
include "swa/Dialect/SWA/IR/SoftmaxOps.td"
include "swa/Dialect/SWA/IR/TeamOps.td"
include "swa/Dialect/SWA/IR/TileOps.td"

#endif // SWA_DIALECT_SWA_IR_SWAOPS_TD
