swa_add_component(SWARuntime
  Device.cpp
  Driver.cpp
  KernelParameters.cpp
  Program.cpp)
