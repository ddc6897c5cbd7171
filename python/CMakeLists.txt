# build/python/swa links to the sources, the library and the tools, laid out as
# in the wheel. So PYTHONPATH=build/python needs no install after an edit.
set(package ${CMAKE_CURRENT_BINARY_DIR}/swa)
file(MAKE_DIRECTORY ${package}/bin ${package}/lib)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/swa
     swa/*.py swa/py.typed)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/swa/${module} ${package}/${module}
       SYMBOLIC)
endforeach()
foreach(file bin/swa-compile bin/swa-opt bin/swa-run lib/libSWACompiler.so)
  file(CREATE_LINK ../../../${file} ${package}/${file} SYMBOLIC)
endforeach()
