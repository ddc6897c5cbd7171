cmake_minimum_required(VERSION 3.25)
project(client C CXX)

find_package(SWA REQUIRED COMPONENTS MLIR)

add_executable(artifacts artifacts.c)
target_link_libraries(artifacts PRIVATE SWA::Compiler SWA::Runtime)

# The imported target would also link the static MLIR.
find_library(capi libMLIRCAPIIR.a HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
add_executable(dialects dialects.c)
target_link_libraries(dialects PRIVATE ${capi} SWA::Dialects)
