swa_add_component(SWADialect
  AttentionCanonicalization.cpp
  AttentionOps.cpp
  BackwardOps.cpp
  SWAAttrs.cpp
  SWADialect.cpp
  SoftmaxOps.cpp
  TileOps.cpp)
