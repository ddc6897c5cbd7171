cmake_minimum_required(VERSION 3.25)
project(to-ptx C CXX)

find_package(SWA REQUIRED COMPONENTS MLIR)
add_executable(to-ptx to-ptx.cpp)
target_link_libraries(to-ptx PRIVATE SWA::Dialects)
