swa_add_component(SWACAPI
  Attention.cpp
  Call.cpp
  Compile.cpp
  Explain.cpp)
