configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_library(SWAMockDriver SHARED Tools/Inputs/MockDriver.cpp)
set_target_properties(
  SWAMockDriver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY
                           ${CMAKE_CURRENT_BINARY_DIR}/mock)
