//===- Registration.cpp - Dialects and passes of the compiler -------------===//

#include "swa/Compiler/Registration.h"

#include "swa/CPU/CPU.h"
#include "swa/Compiler/Pipelines.h"
#include "swa/Conversion/GPU/Passes.h"
#include "swa/Conversion/Host/Passes.h"
#include "swa/Dialect/NVX/IR/NVX.h"
#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Transforms/Passes.h"
#include "swa/Dialect/WG/IR/WG.h"
#include "swa/Dialect/WG/Transforms/Passes.h"
#include "swa/Tensors/Interfaces.h"
#include "swa/Tensors/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void mlir::swa::registerDialects(DialectRegistry &registry) {
  registry.insert<NVVM::NVVMDialect>();
  registry.insert<arith::ArithDialect>();
  registry.insert<func::FuncDialect>();
  registry.insert<gpu::GPUDialect>();
  registry.insert<linalg::LinalgDialect>();
  registry.insert<math::MathDialect>();
  registry.insert<memref::MemRefDialect>();
  registry.insert<nvx::NVXDialect>();
  registry.insert<scf::SCFDialect>();
  registry.insert<swa::SWADialect>();
  registry.insert<vector::VectorDialect>();
  registry.insert<wg::WGDialect>();
  registry.insert<x86vector::X86VectorDialect>();
  registerBufferizableDialects(registry);
  registerBufferizableOpInterfaceExternalModels(registry);
  registerTilingInterfaceExternalModels(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
}

void mlir::swa::registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  registerSWAPasses();
  wg::registerWGPasses();
  registerGPUConversionPasses();
  registerSWAHostPasses();
  registerPipelines();
  registerSWATensorPasses();
  registerCPUPipeline();
}
