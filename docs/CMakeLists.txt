# build/docs: the reference of the dialects and passes, from their TableGen.

function(swa_add_page page source)
  set(LLVM_TARGET_DEFINITIONS ${PROJECT_SOURCE_DIR}/include/swa/${source})
  tablegen(MLIR ${page}.md ${ARGN})
  set(TABLEGEN_OUTPUT ${TABLEGEN_OUTPUT} PARENT_SCOPE)
endfunction()

swa_add_page(swa-dialect Dialect/SWA/IR/SWAOps.td -gen-dialect-doc -dialect=swa)
swa_add_page(wg-dialect Dialect/WG/IR/WGOps.td -gen-dialect-doc -dialect=wg)
swa_add_page(nvx-dialect Dialect/NVX/IR/NVXOps.td -gen-dialect-doc -dialect=nvx)
swa_add_page(tensor-passes Tensors/TensorPasses.td -gen-pass-doc)
swa_add_page(tile-passes Dialect/SWA/Transforms/SWAPasses.td -gen-pass-doc)
swa_add_page(warpgroup-passes Dialect/WG/Transforms/WGPasses.td -gen-pass-doc)
swa_add_page(gpu-passes Conversion/GPU/GPUPasses.td -gen-pass-doc)
swa_add_page(host-passes Conversion/Host/HostPasses.td -gen-pass-doc)
swa_add_page(cpu-passes CPU/Passes.td -gen-pass-doc)

add_custom_target(swa-docs ALL DEPENDS ${TABLEGEN_OUTPUT})
install(FILES ${TABLEGEN_OUTPUT} DESTINATION share/doc/swa
        COMPONENT sdk EXCLUDE_FROM_ALL)
