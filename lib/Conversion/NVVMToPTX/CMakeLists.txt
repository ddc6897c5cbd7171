swa_add_component(NVVMToPTX
  ConvertThreadsToLLVM.cpp
  EmitPTX.cpp)
