swa_add_component(WGTransforms
  CheckRings.cpp
  OverlapProducts.cpp)
