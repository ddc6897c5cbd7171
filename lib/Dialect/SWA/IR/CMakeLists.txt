swa_add_component(SWADialect
  AttentionOps.cpp
  SWAAttrs.cpp
  SWADialect.cpp
  SoftmaxOps.cpp
  TileOps.cpp)
