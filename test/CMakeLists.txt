configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_library(SWAMockDriver SHARED Tools/Inputs/MockDriver.cpp)
set_target_properties(
  SWAMockDriver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY
                           ${CMAKE_CURRENT_BINARY_DIR}/mock)

add_executable(swa-test-sweep Geometry/SweepTest.cpp
               ${PROJECT_SOURCE_DIR}/lib/Dialect/SWA/Utils/Sweep.cpp)
add_dependencies(swa-test-sweep swa-headers)
target_link_libraries(swa-test-sweep PRIVATE SWAStaticLLVM)
