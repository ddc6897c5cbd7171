# All of the compiler, MLIR and LLVM included, is linked into one shared
# library, libSWACompiler. The tools are thin programs over it, so they run on
# a machine that has no LLVM.

add_custom_target(swa-headers)

# swa_tablegen(<file.td> <output> <flags> [<output> <flags>]...)
# Each <flags> is one string of mlir-tblgen options.
function(swa_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    mlir_tablegen(${output} ${flags})
  endwhile()
  string(MAKE_C_IDENTIFIER ${source} name)
  add_public_tablegen_target(${name})
  add_dependencies(swa-headers ${name})
endfunction()

# swa_add_component(<name> <source>...)
# A part of libSWACompiler.
function(swa_add_component name)
  add_library(${name} OBJECT ${ARGN})
  add_dependencies(${name} swa-headers)
  set_property(GLOBAL APPEND PROPERTY SWA_COMPONENTS ${name})
endfunction()

# The static archives are named directly, because the imported targets pull in
# the shared libLLVM. lld takes only the members that are needed.
file(GLOB swa_llvm_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a
     ${LLVM_LIBRARY_DIR}/libLLVM*.a)
find_library(SWA_ZLIB_ARCHIVE libz.a REQUIRED)
find_library(SWA_ZSTD_ARCHIVE libzstd.a REQUIRED)
add_library(SWAStaticLLVM INTERFACE)
target_link_libraries(SWAStaticLLVM INTERFACE ${swa_llvm_archives}
                      ${SWA_ZLIB_ARCHIVE} ${SWA_ZSTD_ARCHIVE})

add_link_options(-fuse-ld=lld $<$<LINK_LANGUAGE:CXX>:-static-libstdc++>
                 -static-libgcc
                 LINKER:--gc-sections LINKER:--exclude-libs,ALL)
