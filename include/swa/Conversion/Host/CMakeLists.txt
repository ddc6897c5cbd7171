swa_tablegen(HostPasses.td Passes.h.inc "-gen-pass-decls -name SWAHost")
