swa_tablegen(WGOps.td
  WGDialect.h.inc "-gen-dialect-decls -dialect=wg"
  WGDialect.cpp.inc "-gen-dialect-defs -dialect=wg"
  WGEnums.h.inc -gen-enum-decls
  WGEnums.cpp.inc -gen-enum-defs
  WGAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=wg"
  WGAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=wg"
  WGTypes.h.inc "-gen-typedef-decls -typedefs-dialect=wg"
  WGTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=wg"
  WGOps.h.inc -gen-op-decls
  WGOps.cpp.inc -gen-op-defs)
