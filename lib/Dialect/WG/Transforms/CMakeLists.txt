swa_add_component(WGTransforms
  AdvanceCopies.cpp
  CheckRings.cpp
  OverlapProducts.cpp)
