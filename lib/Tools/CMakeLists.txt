swa_add_component(SWATools
  Arguments.cpp
  AttentionReference.cpp
  BackwardReference.cpp
  CacheDefaults.cpp
  CacheReference.cpp
  CompileMain.cpp
  GPURunner.cpp
  HostArray.cpp
  Npy.cpp
  OptMain.cpp
  Reference.cpp
  RunMain.cpp
  Runner.cpp
  Source.cpp
  Verdict.cpp)

# The references are of no use unless they are fast, whatever the build type.
set_source_files_properties(
  AttentionReference.cpp BackwardReference.cpp HostArray.cpp Reference.cpp
  Verdict.cpp
  PROPERTIES COMPILE_OPTIONS -O2)
target_compile_options(SWATools PRIVATE -fopenmp-simd)
