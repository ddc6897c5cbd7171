swa_add_component(SWAToGPURuntime
  LaunchesToCalls.cpp
  OutlineLaunches.cpp)
