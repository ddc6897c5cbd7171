swa_add_component(SWACPU
  CPU.cpp
  JIT.cpp
  Pipeline.cpp
  Threads.cpp
  Transforms/ExpandCPUMath.cpp
  Transforms/PlanScratch.cpp
  Transforms/WidenDots.cpp)
