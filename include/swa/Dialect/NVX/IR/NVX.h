//===- NVX.h - The nvx dialect ----------------------------------*- C++ -*-===//

#ifndef SWA_DIALECT_NVX_IR_NVX_H
#define SWA_DIALECT_NVX_IR_NVX_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "swa/Dialect/NVX/IR/NVXDialect.h.inc"

#define GET_OP_CLASSES
#include "swa/Dialect/NVX/IR/NVXOps.h.inc"

#endif // SWA_DIALECT_NVX_IR_NVX_H
