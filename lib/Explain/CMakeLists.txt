swa_add_component(SWAExplain
  Picture.cpp
  Trace.cpp)
