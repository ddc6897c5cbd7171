swa_add_component(SWAToCPURuntime
  AddEntryPoints.cpp
  GridToThreads.cpp)
