swa_add_component(SWACAPI
  Attention.cpp
  Call.cpp
  CallFunction.cpp
  Compile.cpp
  Explain.cpp
  Roles.cpp
  Scratch.cpp)
