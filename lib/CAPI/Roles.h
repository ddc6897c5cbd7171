//===- Roles.h - The operands that each function takes ----------*- C++ -*-===//

#ifndef SWA_LIB_CAPI_ROLES_H
#define SWA_LIB_CAPI_ROLES_H

#include "swa/CAPI/Attention.h"

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::swa {

/// The op that a call runs.
enum class Function : uint8_t { Attention, Decode, Append, Backward };

enum class Form : uint8_t {
  /// A row for each position and head.
  Rows,
  /// One number for each position and head.
  Lse,
  /// Integers, one for each sequence.
  PerSequence,
  /// Floats, one for each head.
  PerHead,
  /// Integers, a row or a matrix for each sequence.
  Table,
  /// Row-major scratch.
  Partials,
};

struct Role {
  llvm::StringLiteral name;
  Form form;
  bool mayBeScalar = false;
};

/// In the order of `SwaRole`.
inline constexpr Role kRoles[SwaNumRoles] = {
    {"q", Form::Rows},
    {"k", Form::Rows},
    {"v", Form::Rows},
    {"q_start", Form::PerSequence, true},
    {"kv_len", Form::PerSequence, true},
    {"kv_first", Form::PerSequence, true},
    {"cu_seqlens_q", Form::PerSequence},
    {"cu_seqlens_k", Form::PerSequence},
    {"sink_logits", Form::PerHead},
    {"k_anchor", Form::Rows},
    {"v_anchor", Form::Rows},
    {"k_scale", Form::PerHead, true},
    {"v_scale", Form::PerHead, true},
    {"out", Form::Rows},
    {"lse", Form::Lse},
    {"page_table", Form::Table},
    {"positions", Form::Table},
    {"committed", Form::Table},
    {"ancestors", Form::Table},
    {"partials", Form::Partials},
    {"k_cache", Form::Rows},
    {"v_cache", Form::Rows},
    {"d_out", Form::Rows},
    {"d_lse", Form::Lse},
    {"dq", Form::Rows},
    {"dk", Form::Rows},
    {"dv", Form::Rows},
    {"d_sink_logits", Form::PerHead},
    {"dk_anchor", Form::Rows},
    {"dv_anchor", Form::Rows},
    {"row_stats", Form::Rows},
    {"key_sums", Form::Partials},
    {"logit_sums", Form::Partials},
    {"dq_sums", Form::Rows},
    {"turns", Form::Lse},
    {"band_sums", Form::Partials},
    {"counter", Form::Partials},
    {"samples", Form::Partials}};

struct FunctionRoles {
  /// The op's operands in order, and those that are not optional.
  SmallVector<SwaRole, SwaNumRoles> all, required;
};

const FunctionRoles &getRoles(Function function);

} // namespace mlir::swa

#endif // SWA_LIB_CAPI_ROLES_H
