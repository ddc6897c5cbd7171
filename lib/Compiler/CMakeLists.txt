swa_add_component(SWADriver
  Registration.cpp)
