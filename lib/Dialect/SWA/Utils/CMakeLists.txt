swa_add_component(SWAUtils
  Chip.cpp
  Expr.cpp
  HeadMasks.cpp
  MaskGeometry.cpp
  Segments.cpp
  Sweep.cpp)
