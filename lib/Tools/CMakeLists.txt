swa_add_component(SWATools OptMain.cpp)
