swa_add_component(WGToNVVM
  Arrays.cpp
  DistributeThreads.cpp
  Kernel.cpp
  Products.cpp
  Rings.cpp
  Tiles.cpp
  Transfers.cpp)
