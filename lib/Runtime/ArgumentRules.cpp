//===- ArgumentRules.cpp - What compiled code may be called with ----------===//

#include "swa/Runtime/ArgumentRules.h"

#include <algorithm>
#include <sstream>

using namespace swa;
using Argument = ArgumentRules::Argument;

bool swa::isEmpty(const SwaArgument &array) {
  return std::count(array.sizes, array.sizes + array.rank, 0) != 0;
}

static Status refuse(const Argument &argument, const auto &...parts) {
  std::ostringstream message;
  ((message << "'" << argument.name << "' ") << ... << parts);
  return Status::error(message.str());
}

static Status checkSizes(const Argument &rule, const SwaArgument &array) {
  if (array.rank != std::ssize(rule.dims))
    return refuse(rule, "has rank ", array.rank, "; expected ",
                  rule.dims.size());
  for (int index = 0; index < array.rank; ++index) {
    const ArgumentRules::Dimension &dim = rule.dims[index];
    int64_t count = array.sizes[index] - dim.excess;
    if (dim.size != ArgumentRules::kDynamic && array.sizes[index] != dim.size)
      return refuse(rule, "has ", dim.name, " ", count, "; expected ",
                    dim.size - dim.excess);
    int64_t least = dim.mayBeEmpty ? rule.least : 1;
    if (count < least || count > rule.most)
      return refuse(rule, "has ", dim.name, " ", count, "; expected ", least,
                    " to ", rule.most);
  }
  return {};
}

static Status checkStorage(const Argument &rule, const SwaArgument &array) {
  if (array.elementBytes != rule.elementBytes)
    return refuse(rule, "has elements of ", array.elementBytes,
                  " bytes; expected ", rule.elementName);
  if (isEmpty(array))
    return {};
  auto address = reinterpret_cast<uintptr_t>(array.data);
  if (address == 0 || address % rule.elementBytes != 0)
    return refuse(rule, "is at address 0x", std::hex, address, std::dec,
                  "; expected a multiple of ", rule.elementBytes,
                  " that is not null");

  uint64_t rowMajor = 1;
  for (int dim = array.rank - 1; dim >= 0; rowMajor *= array.sizes[dim--]) {
    if (array.sizes[dim] == 1)
      continue;
    int64_t expected = rule.isContiguous ? rowMajor : rule.dims[dim].stride;
    if (expected != ArgumentRules::kDynamic && array.strides[dim] != expected)
      return refuse(rule, "has stride ", array.strides[dim],
                    " along dimension ", dim, "; expected ", expected);
    if (rule.isOutput && array.strides[dim] == 0)
      return refuse(rule, "has stride 0 along dimension ", dim,
                    "; expected an output whose elements do not overlap");
  }
  return {};
}

Status ArgumentRules::check(std::span<const SwaArgument> values) const {
  if (values.size() != arguments.size())
    return Status::error("got " + std::to_string(values.size()) +
                         " arguments; expected " +
                         std::to_string(arguments.size()));
  for (size_t number = 0; number < values.size(); ++number) {
    const Argument &rule = arguments[number];
    const SwaArgument &value = values[number];
    if (rule.isInteger &&
        (value.integer < rule.least || value.integer > rule.most))
      return refuse(rule, "is ", value.integer, "; expected ", rule.least,
                    " to ", rule.most);
    if (rule.isArray) {
      SWA_TRY(checkSizes(rule, value));
      SWA_TRY(checkStorage(rule, value));
    }
  }

  auto countOf = [&](unsigned argument, unsigned dim) {
    return values[argument].sizes[dim] - arguments[argument].dims[dim].excess;
  };
  for (auto [argument, dim, sourceArgument, sourceDim] : equalities) {
    int64_t count = countOf(argument, dim);
    int64_t expected = countOf(sourceArgument, sourceDim);
    if (count != expected)
      return refuse(arguments[argument], "has ",
                    arguments[argument].dims[dim].name, " ", count,
                    "; expected ", expected, ", as in '",
                    arguments[sourceArgument].name, "'");
  }
  return {};
}
