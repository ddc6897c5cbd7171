swa_add_component(SWATransforms
  ChooseSchedule.cpp
  CostModel.cpp
  DecomposeSoftmax.cpp
  QueryTile.cpp
  RotateSweeps.cpp
  Schedule.cpp
  TileAttention.cpp)
