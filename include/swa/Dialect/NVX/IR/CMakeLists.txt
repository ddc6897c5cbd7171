swa_tablegen(NVXOps.td
  NVXDialect.h.inc "-gen-dialect-decls -dialect=nvx"
  NVXDialect.cpp.inc "-gen-dialect-defs -dialect=nvx"
  NVXOps.h.inc -gen-op-decls
  NVXOps.cpp.inc -gen-op-defs)
