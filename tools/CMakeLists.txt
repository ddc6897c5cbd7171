foreach(tool swa-opt)
  add_executable(${tool} ${tool}/${tool}.c)
  target_link_libraries(${tool} PRIVATE SWACompiler)
endforeach()
