swa_tablegen(TensorPasses.td Passes.h.inc "-gen-pass-decls -name SWATensor")
