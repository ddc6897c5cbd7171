swa_tablegen(GPUPasses.td Passes.h.inc "-gen-pass-decls -name GPUConversion")
