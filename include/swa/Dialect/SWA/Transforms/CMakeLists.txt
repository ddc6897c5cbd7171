swa_tablegen(SWAPasses.td Passes.h.inc "-gen-pass-decls -name SWA")
