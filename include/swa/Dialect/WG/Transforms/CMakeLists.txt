swa_tablegen(WGPasses.td Passes.h.inc "-gen-pass-decls -name WG")
