swa_add_component(LinalgToSWA
  AttentionMatch.cpp
  Element.cpp
  MaskFitting.cpp
  MaskProgram.cpp
  RaiseAttention.cpp)
