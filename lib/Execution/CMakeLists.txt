swa_add_component(SWAExecution
  Assembler.cpp
  Compile.cpp
  ElementType.cpp
  Signature.cpp)
