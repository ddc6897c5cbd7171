swa_add_component(SWAUtils
  Chip.cpp
  Expr.cpp
  MaskGeometry.cpp
  Segments.cpp
  Sweep.cpp)
