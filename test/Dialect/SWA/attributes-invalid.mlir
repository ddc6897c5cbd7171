// RUN: swa-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{'window' is given twice}}
#twice = #swa.mask<window = 1, window = 2>

// -----

// expected-error @below {{a mask has no 'sinks'; expected 'causal', 'window'}}
#unknown = #swa.mask<sinks = 4>

// -----

// expected-error @below {{'window' is 0; expected at least 1}}
#window = #swa.mask<window = [4, 0]>

// -----

// expected-error @below {{'lookahead' is -1; expected at least 0}}
#lookahead = #swa.mask<lookahead = -1>

// -----

// expected-error @below {{'lookahead' is given with 'causal'}}
#causal_lookahead = #swa.mask<causal, lookahead = 1>

// -----

// expected-error @below {{'chunk' is 0; expected at least 1}}
#chunk = #swa.mask<chunk = 0>

// -----

// expected-error @below {{'sink_tokens' is -1; expected at least 0}}
#sink_tokens = #swa.mask<sink_tokens = -1>

// -----

// expected-error @below {{expected integer value}}
#no_sink_tokens = #swa.mask<sink_tokens = none>

// -----

// expected-error @below {{'team' is 5; expected a number from 1 to 4}}
#team = #swa.schedule<team = 5>

// -----

// expected-error @below {{'key_tile' is 24; expected a multiple of 16 from 16 to 256}}
#key_tile = #swa.schedule<key_tile = 24>
