swa_add_component(WGDialect
  WGDialect.cpp
  WGOps.cpp)
