swa_add_component(SWARuntime
  ArgumentRules.cpp
  Artifact.cpp
  Device.cpp
  Driver.cpp
  KernelParameters.cpp
  Launch.cpp
  Program.cpp)
