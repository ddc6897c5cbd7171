swa_tablegen(SWAOps.td
  SWADialect.h.inc "-gen-dialect-decls -dialect=swa"
  SWADialect.cpp.inc "-gen-dialect-defs -dialect=swa"
  SWAEnums.h.inc -gen-enum-decls
  SWAEnums.cpp.inc -gen-enum-defs
  SWAAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=swa"
  SWAAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=swa"
  SWAOps.h.inc -gen-op-decls
  SWAOps.cpp.inc -gen-op-defs)
swa_tablegen(AttentionInterface.td
  AttentionInterface.h.inc -gen-op-interface-decls
  AttentionInterface.cpp.inc -gen-op-interface-defs)
