set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED CONFIG COMPONENTS context GLOBAL)

swa_add_component(SWASimulator
  Barriers.cpp
  Block.cpp
  HostKernels.cpp
  Matrices.cpp
  Memory.cpp
  ModelCall.cpp
  Ops.cpp
  PendingSums.cpp
  ReplaceOps.cpp
  Simulator.cpp
  ThreadCopy.cpp
  TensorCopy.cpp)
target_link_libraries(SWASimulator PUBLIC Boost::context)
