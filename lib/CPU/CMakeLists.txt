swa_add_component(SWACPU
  JIT.cpp)
