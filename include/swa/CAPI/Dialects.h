/*===- Dialects.h - For programs that use MLIR's C API ------------*- C -*-===*/

#ifndef SWA_CAPI_DIALECTS_H
#define SWA_CAPI_DIALECTS_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The `swa` dialect alone: enough to parse, build and verify its ops. */
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(SWA, swa);

/* Every dialect and extension that the pipelines read or produce. */
MLIR_CAPI_EXPORTED void swaRegisterDialects(MlirDialectRegistry registry);

/* Makes the passes and pipelines known to `mlirParsePassPipeline`. */
MLIR_CAPI_EXPORTED void swaRegisterPasses(void);

#ifdef __cplusplus
}
#endif

#endif /* SWA_CAPI_DIALECTS_H */
