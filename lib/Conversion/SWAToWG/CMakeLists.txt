swa_add_component(SWAToWG
  AssignRoles.cpp
  Consumer.cpp
  OutlineGrids.cpp
  Producer.cpp
  RingPlan.cpp)
