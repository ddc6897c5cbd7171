swa_add_component(SWACAPI
  Attention.cpp
  Call.cpp
  Explain.cpp)
