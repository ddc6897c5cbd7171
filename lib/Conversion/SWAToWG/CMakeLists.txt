swa_add_component(SWAToWG
  AssignRoles.cpp
  Consumer.cpp
  IdleMembers.cpp
  OutlineGrids.cpp
  Producer.cpp
  RingPlan.cpp
  Turns.cpp)
