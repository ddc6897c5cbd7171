swa_add_component(SWAExecution
  Assembler.cpp
  Compile.cpp
  DiskCache.cpp
  ElementType.cpp
  Files.cpp
  HostCode.cpp
  Signature.cpp)
