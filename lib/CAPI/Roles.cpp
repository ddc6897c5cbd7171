//===- Roles.cpp - The operands that each function takes ------------------===//

#include "Roles.h"

using namespace mlir;
using namespace mlir::swa;

static FunctionRoles listRoles(Function function) {
  if (function == Function::Append)
    return {{SwaK, SwaV, SwaKScale, SwaVScale, SwaPageTable, SwaPositions,
             SwaKCache, SwaVCache},
            {SwaK, SwaV, SwaPositions, SwaKCache, SwaVCache}};
  FunctionRoles roles{{SwaQ, SwaK, SwaV, SwaQStart, SwaKvLen, SwaKvFirst,
                       SwaCuSeqlensQ, SwaCuSeqlensK, SwaSinkLogits, SwaKAnchor,
                       SwaVAnchor, SwaKScale, SwaVScale, SwaPageTable},
                      {SwaQ, SwaK, SwaV, SwaOut}};
  if (function == Function::Attention) {
    roles.all.append({SwaOut, SwaLse, SwaPartials, SwaCounter});
    return roles;
  }
  if (function == Function::Backward) {
    roles.all.append({SwaOut, SwaLse, SwaDOut, SwaDLse, SwaDq, SwaDk, SwaDv,
                      SwaDSinkLogits, SwaDkAnchor, SwaDvAnchor, SwaRowStats,
                      SwaKeySums, SwaLogitSums, SwaDqSums, SwaTurns,
                      SwaBandSums, SwaCounter, SwaSamples});
    roles.required.append({SwaLse, SwaDOut, SwaDq, SwaDk, SwaDv, SwaRowStats});
    return roles;
  }
  roles.all.append(
      {SwaPositions, SwaCommitted, SwaAncestors, SwaOut, SwaLse, SwaPartials});
  roles.required.push_back(SwaPositions);
  return roles;
}

const FunctionRoles &mlir::swa::getRoles(Function function) {
  using enum Function;
  static const FunctionRoles lists[] = {listRoles(Attention), listRoles(Decode),
                                        listRoles(Append), listRoles(Backward)};
  return lists[static_cast<size_t>(function)];
}
