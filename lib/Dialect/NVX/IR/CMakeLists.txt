swa_add_component(NVXDialect NVX.cpp)
