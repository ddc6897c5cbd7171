swa_add_component(SWARuntime
  Artifact.cpp
  Device.cpp
  Driver.cpp
  KernelParameters.cpp
  Program.cpp)
