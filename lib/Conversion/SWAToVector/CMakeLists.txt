swa_add_component(SWAToVector
  Access.cpp
  Dot.cpp
  Pointwise.cpp
  TileEmitter.cpp
  TilesToVector.cpp)
