swa_add_component(SWADriver
  Pipelines.cpp
  Registration.cpp
  Results.cpp)
