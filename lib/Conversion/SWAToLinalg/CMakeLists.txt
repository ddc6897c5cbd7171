swa_add_component(SWAToLinalg
  Decompose.cpp
  IndexNotation.cpp)
