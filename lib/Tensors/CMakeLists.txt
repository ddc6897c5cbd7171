swa_add_component(SWATensors
  BufferizableOpInterfaceImpl.cpp
  Bufferize.cpp
  TilingInterfaceImpl.cpp)
