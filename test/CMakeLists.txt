configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_library(SWAMockDriver SHARED Tools/Inputs/MockDriver.cpp)
set_target_properties(
  SWAMockDriver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY
                           ${CMAKE_CURRENT_BINARY_DIR}/mock)

add_executable(swa-test-sweep Geometry/SweepTest.cpp
               ${PROJECT_SOURCE_DIR}/lib/Dialect/SWA/Utils/Sweep.cpp)
add_dependencies(swa-test-sweep swa-headers)
target_link_libraries(swa-test-sweep PRIVATE SWAStaticLLVM)

# For scripts/fuzz. The readers are compiled again, with the sanitizers.
if(NOT SKBUILD)
  set(readers Dialect/SWA/IR/SWAAttrs Runtime/ArgumentRules Runtime/Artifact
              Runtime/KernelParameters Tools/HostArray Tools/Npy)
  list(TRANSFORM readers REPLACE ".+" "${PROJECT_SOURCE_DIR}/lib/\\0.cpp")
  add_executable(swa-fuzz EXCLUDE_FROM_ALL Fuzz/Fuzzer.cpp ${readers})
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr
                 -fno-sanitize-recover=all)
  target_compile_options(swa-fuzz PRIVATE ${sanitizers})
  target_link_libraries(swa-fuzz PRIVATE SWADialects)
  set_target_properties(swa-fuzz PROPERTIES EXPORT_COMPILE_COMMANDS OFF
                        LINK_OPTIONS "-fuse-ld=lld;${sanitizers}")
endif()
