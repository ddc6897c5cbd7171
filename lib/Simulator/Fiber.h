//===- Fiber.h - A stack that can be left and resumed -----------*- C++ -*-===//

#ifndef SWA_LIB_SIMULATOR_FIBER_H
#define SWA_LIB_SIMULATOR_FIBER_H

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include <cstdint>
#include <memory>
#include <utility>

namespace mlir::swa::sim {

/// A Boost.Context fiber that may be destroyed before it ends. Boost would
/// unwind it with an exception, which cannot pass a compiled kernel's frame, so
/// the stack is owned here and dropped as it stands.
class Fiber {
public:
  template <typename Body>
  explicit Fiber(Body body)
      : stack(Allocator(kStackBytes).allocate()),
        other(std::allocator_arg, Borrowed{stack},
              [this, body](boost::context::fiber &&caller) {
                other = std::move(caller);
                body();
                return std::move(other);
              }) {}

  Fiber(const Fiber &) = delete;
  Fiber &operator=(const Fiber &) = delete;
  ~Fiber() { Allocator(kStackBytes).deallocate(stack); }

  /// Enters the fiber from outside, or leaves it from inside.
  void transfer() { other = std::move(other).resume(); }

  bool isDone() const { return !other; }

  /// The bytes at `address`, or null if they are not on this stack.
  std::byte *find(uint64_t address, uint64_t bytes) const {
    uint64_t depth = reinterpret_cast<uint64_t>(stack.sp) - address;
    bool isInside = depth >= bytes && depth <= kStackBytes;
    return isInside ? static_cast<std::byte *>(stack.sp) - depth : nullptr;
  }

private:
  using Allocator = boost::context::protected_fixedsize_stack;

  /// Only the pages that are touched take memory.
  static constexpr size_t kStackBytes = size_t{4} << 20;

  struct Borrowed {
    boost::context::stack_context allocate() const { return stack; }
    void deallocate(boost::context::stack_context &) const {}
    boost::context::stack_context stack;
  };

  boost::context::stack_context stack;
  /// The side that is not running. The union keeps it from being destroyed.
  union {
    boost::context::fiber other;
  };
};

} // namespace mlir::swa::sim

#endif // SWA_LIB_SIMULATOR_FIBER_H
