cmake_minimum_required(VERSION 3.25)
project(launch C)

find_package(SWA REQUIRED)

set(source ${CMAKE_CURRENT_SOURCE_DIR}/../streaming.mlir)
add_custom_command(
  OUTPUT streaming.swa DEPENDS ${source} VERBATIM
  COMMAND SWA::swa-compile ${source} --emit=artifact -o streaming.swa)
add_custom_target(artifact ALL DEPENDS streaming.swa)

add_executable(launch launch.c)
target_link_libraries(launch PRIVATE SWA::Runtime ${CMAKE_DL_LIBS})
