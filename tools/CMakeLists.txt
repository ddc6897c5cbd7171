foreach(tool swa-compile swa-opt swa-run)
  add_executable(${tool} ${tool}/${tool}.c)
  target_link_libraries(${tool} PRIVATE SWACompiler)
endforeach()
