# What other compilers and programs build on. None of it goes into the wheel.

# The dialects and passes, over the shared MLIR and LLVM that the user's own
# compiler links. The linker takes only the members that it needs.
get_property(components GLOBAL PROPERTY SWA_COMPONENTS)
list(REMOVE_ITEM components SWACAPI SWAExplain SWASimulator SWATools)
list(TRANSFORM components REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
add_library(SWADialects STATIC Dialects.cpp ${components})
add_dependencies(SWADialects swa-headers)
target_link_libraries(SWADialects PUBLIC MLIR LLVM z)
target_compile_features(SWADialects PUBLIC cxx_std_20)
set_target_properties(SWADialects PROPERTIES EXPORT_NAME Dialects)

# It shares the C++ library of the program that loads it.
add_library(SWAPlugin MODULE Plugin.cpp)
target_compile_definitions(SWAPlugin PRIVATE SWA_VERSION="${PROJECT_VERSION}")
target_link_libraries(SWAPlugin PRIVATE SWADialects)
set_target_properties(
  SWAPlugin PROPERTIES EXPORT_NAME Plugin INSTALL_RPATH_USE_LINK_PATH ON
  LINK_OPTIONS "-fuse-ld=lld;LINKER:--gc-sections;LINKER:--no-undefined")
# Only compiled code calls it.
target_link_options(SWAPlugin PRIVATE LINKER:--undefined=swaRunGrid)

add_library(SWALaunch SHARED)
target_link_libraries(SWALaunch PRIVATE SWARuntime ${SWA_ZLIB_ARCHIVE})
target_link_options(SWALaunch PRIVATE LINKER:--no-undefined)
set_target_properties(SWALaunch PROPERTIES OUTPUT_NAME SWARuntime
                                           EXPORT_NAME Runtime)
set_target_properties(SWACompiler PROPERTIES EXPORT_NAME Compiler)

# cmake --install build --component sdk
include(CMakePackageConfigHelpers)
set(sdk COMPONENT sdk EXCLUDE_FROM_ALL)
install(TARGETS SWACompiler SWALaunch swa-compile swa-opt swa-run
        EXPORT SWATargets ${sdk} INCLUDES DESTINATION include)
install(TARGETS SWADialects SWAPlugin EXPORT SWAMLIRTargets DESTINATION lib ${sdk}
        INCLUDES DESTINATION include)
foreach(set SWATargets SWAMLIRTargets)
  install(EXPORT ${set} NAMESPACE SWA:: DESTINATION lib/cmake/SWA ${sdk})
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/swa ${PROJECT_BINARY_DIR}/include/swa
        DESTINATION include ${sdk}
        FILES_MATCHING REGEX "\\.(h|h\\.inc|td)$" PATTERN CMakeFiles EXCLUDE)
configure_file(SWAConfig.cmake.in SWAConfig.cmake @ONLY)
write_basic_package_version_file(SWAConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/SWAConfig.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/SWAConfigVersion.cmake
        DESTINATION lib/cmake/SWA ${sdk})
