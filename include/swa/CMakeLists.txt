add_subdirectory(CPU)
add_subdirectory(Dialect/NVX/IR)
add_subdirectory(Dialect/SWA/IR)
add_subdirectory(Dialect/SWA/Transforms)
