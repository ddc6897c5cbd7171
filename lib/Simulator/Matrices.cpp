//===- Matrices.cpp - Products, ldmatrix and stmatrix ---------------------===//
//
// All of them spread an 8 x 8 matrix over a warp in the same way: lane `l`
// holds columns `2 * (l % 4)` and the next of row `l / 4`.
//
//===----------------------------------------------------------------------===//

#include "Matrices.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace mlir::swa::sim;
using llvm::formatv;

/// The side of the small matrices, and the 16-bit elements in a chunk.
static constexpr unsigned kSide = 8;
/// The rows of a product that one warp computes.
static constexpr unsigned kRows = 16;
static constexpr unsigned kDepth = 16;
static constexpr unsigned kMaxColumns = 256;
static constexpr unsigned kWarpsPerGroup = 4;

static unsigned getRow(const Thread &lane) { return lane.getLane() / 4; }
static unsigned getColumn(const Thread &lane) { return lane.getLane() % 4 * 2; }

void mlir::swa::sim::moveMatrices(Thread &thread, const MatrixMove &move) {
  for (unsigned matrix : llvm::seq(move.matrices)) {
    std::array<std::byte *, kSide> rows;
    for (unsigned row : llvm::seq(kSide)) {
      Thread &source = *thread.warp.lanes[matrix * kSide + row];
      rows[row] = thread.block.shared.access(thread, move.direction,
                                             source[move.rowAddress],
                                             kChunkBytes, kChunkBytes);
    }
    for (Thread *lane : thread.warp.lanes) {
      auto *held =
          reinterpret_cast<std::byte *>(&(*lane)[move.registers] + matrix);
      for (unsigned half = 0; half < 2; ++half, held += sizeof(uint16_t)) {
        unsigned row = getRow(*lane), column = getColumn(*lane) + half;
        if (move.transposed)
          std::swap(row, column);
        std::byte *stored = rows[row] + column * sizeof(uint16_t);
        if (move.direction == Direction::Read)
          std::memcpy(held, stored, sizeof(uint16_t));
        else
          std::memcpy(stored, held, sizeof(uint16_t));
      }
    }
  }
}

/// The value of each bit pattern of a 16-bit type.
static std::vector<float> tabulate(const llvm::fltSemantics &semantics) {
  std::vector<float> values(1 << 16);
  for (auto [bits, value] : llvm::enumerate(values))
    value = llvm::APFloat(semantics, llvm::APInt(16, bits)).convertToFloat();
  return values;
}

static const float *getValues(bool isBFloat) {
  if (isBFloat) {
    static const std::vector<float> values = tabulate(llvm::APFloat::BFloat());
    return values.data();
  }
  static const std::vector<float> values = tabulate(llvm::APFloat::IEEEhalf());
  return values.data();
}

namespace {

/// A matrix in shared memory, as a descriptor lays it out. "Outer" is the
/// dimension that is not summed over: M for `a` and N for `b`.
class SharedMatrix {
public:
  SharedMatrix(Thread &thread, Product::Descriptor slot, const float *values)
      : thread(thread), values(values) {
    uint64_t bits = thread[slot];
    for (Thread *lane : thread.warp.lanes)
      if ((*lane)[slot] != bits)
        thread.fail(formatv("has descriptor {0:x}, but thread {1} has {2:x}",
                            bits, lane->index, (*lane)[slot]));
    constexpr uint64_t kModelledBits = 0xc000'3fff'3fff'3fff;
    if ((bits & ~kModelledBits) != 0)
      thread.fail(formatv("has descriptor {0:x}, with reserved bits or a base "
                          "offset, which the simulator does not model",
                          bits));
    auto getBytes = [&](unsigned shift) {
      return (bits >> shift & 0x3fff) * kChunkBytes;
    };
    start = getBytes(0);
    leadingBytes = getBytes(16);
    strideBytes = getBytes(32);
    spanBytes = std::array{0, 128, 64, 32}[bits >> 62];
  }

  /// The elements `(outer, k)` to `(outer, k + 7)` of a K-major matrix.
  std::array<float, kSide> readAlongK(uint64_t outer, uint64_t k) const {
    uint64_t offset = outer / kSide * strideBytes;
    if (spanBytes == 0)
      offset += outer % kSide * kChunkBytes + k / kSide * leadingBytes;
    else
      offset += outer % kSide * spanBytes + k / kSide * kChunkBytes;
    return read(offset);
  }

  /// The elements `(outer, k)` to `(outer + 7, k)` of an N-major matrix.
  std::array<float, kSide> readAlongOuter(uint64_t outer, uint64_t k) const {
    if (spanBytes == 0)
      return read(outer / kSide * strideBytes + k % kSide * kChunkBytes +
                  k / kSide * leadingBytes);
    uint64_t outerBytes = outer * sizeof(uint16_t);
    return read(outerBytes % spanBytes + outerBytes / spanBytes * leadingBytes +
                k % kSide * spanBytes + k / kSide * strideBytes);
  }

private:
  std::array<float, kSide> read(uint64_t offset) const {
    std::array<uint16_t, kSide> bits;
    std::memcpy(bits.data(),
                thread.block.shared.access(thread, Direction::Read,
                                           swizzle(start + offset, spanBytes),
                                           kChunkBytes, kChunkBytes,
                                           thread.warp.products.getOpenGroup()),
                kChunkBytes);
    std::array<float, kSide> elements;
    for (unsigned i = 0; i < kSide; ++i)
      elements[i] = values[bits[i]];
    return elements;
  }

  Thread &thread;
  const float *values;
  uint64_t start, leadingBytes, strideBytes;
  unsigned spanBytes;
};

using Left = std::array<std::array<float, kDepth>, kRows>;
/// Eight neighbours in a row of `b` or of the result.
using Octet = float __attribute__((vector_size(kSide * sizeof(float))));
using Right = std::array<std::array<Octet, kDepth>, kMaxColumns / kSide>;

} // namespace

static void readLeft(Thread &thread, const Product &product, Left &a) {
  const float *values = getValues(product.isBFloat);
  if (const auto *descriptor = std::get_if<Product::Descriptor>(&product.a)) {
    SharedMatrix matrix(thread, *descriptor, values);
    unsigned firstRow = thread.warp.index % kWarpsPerGroup * kRows;
    if (product.isAMMajor) {
      for (unsigned row = 0; row < kRows; row += kSide)
        for (unsigned k = 0; k < kDepth; ++k)
          for (auto [i, element] :
               llvm::enumerate(matrix.readAlongOuter(firstRow + row, k)))
            a[row + i][k] = element;
      return;
    }
    for (unsigned row = 0; row < kRows; ++row)
      for (unsigned k = 0; k < kDepth; k += kSide)
        llvm::copy(matrix.readAlongK(firstRow + row, k), &a[row][k]);
    return;
  }
  // The four registers are the quarters of the 16 x 16 matrix, column by
  // column.
  for (Thread *lane : thread.warp.lanes) {
    const uint32_t *registers =
        &(*lane)[std::get<Product::Registers>(product.a)];
    for (unsigned quarter = 0; quarter < 4; ++quarter) {
      float *pair = &a[quarter % 2 * kSide + getRow(*lane)]
                      [quarter / 2 * kSide + getColumn(*lane)];
      pair[0] = values[registers[quarter] & 0xffff];
      pair[1] = values[registers[quarter] >> 16];
    }
  }
}

static void readRight(Thread &thread, const Product &product, Right &b) {
  SharedMatrix matrix(thread, product.b, getValues(product.isBFloat));
  if (product.isBNMajor) {
    for (unsigned column = 0; column < product.columns; column += kSide)
      for (unsigned k = 0; k < kDepth; ++k)
        std::memcpy(&b[column / kSide][k],
                    matrix.readAlongOuter(column, k).data(), sizeof(Octet));
    return;
  }
  for (unsigned column = 0; column < product.columns; ++column) {
    for (unsigned k = 0; k < kDepth; k += kSide) {
      std::array<float, kSide> elements = matrix.readAlongK(column, k);
      for (unsigned i = 0; i < kSide; ++i)
        b[column / kSide][k + i][column % kSide] = elements[i];
    }
  }
}

/// Eight columns of `addend + a * b`. A lane holds four of those sums, from the
/// `first` on: its pair in the upper 8 x 8 matrix, then its pair in the lower.
static void addProduct(Warp &warp, const Left &a,
                       const std::array<Octet, kDepth> &b,
                       std::optional<Slot<float>> addend, Slot<float> result,
                       unsigned first) {
  for (unsigned row = 0; row < kRows; ++row) {
    Octet sums = {};
    for (unsigned k = 0; k < kDepth; ++k)
      sums += a[row][k] * b[k];
    for (unsigned column = 0; column < kSide; ++column) {
      Thread &lane = *warp.lanes[row % kSide * 4 + column / 2];
      unsigned index = first + row / kSide * 2 + column % 2;
      (&lane[result])[index] =
          (addend ? (&lane[*addend])[index] : 0) + sums[column];
    }
  }
}

void mlir::swa::sim::multiply(Thread &thread, const Product &product) {
  Warp &warp = thread.warp;
  if (!warp.productsFenced)
    thread.fail("starts a product with no 'wgmma.fence' before it");
  thread.block.startAsync(thread.instruction, warp.products.getOpenGroup());

  Left a;
  Right b;
  readLeft(thread, product, a);
  readRight(thread, product, b);

  for (unsigned octet = 0; octet < product.columns / kSide; ++octet)
    addProduct(warp, a, b[octet], product.addend, product.result, 4 * octet);
}

void mlir::swa::sim::multiply(Thread &thread, const WarpProduct &product) {
  // A register holds two terms, or in TF32 the leading bits of one. The terms'
  // order does not matter to the sum, so both kinds take a lane's two places.
  const float *values = getValues(product.isBFloat);
  auto decode = [&](uint32_t bits) -> std::array<float, 2> {
    constexpr uint32_t kTF32Bits = ~0U << 13;
    if (product.isTF32)
      return {llvm::bit_cast<float>(bits & kTF32Bits), 0};
    return {values[bits & 0xffff], values[bits >> 16]};
  };
  Left a;
  std::array<Octet, kDepth> b;
  for (Thread *lane : thread.warp.lanes) {
    for (unsigned quarter = 0; quarter < 4; ++quarter)
      llvm::copy(decode((&(*lane)[product.a])[quarter]),
                 &a[quarter % 2 * kSide + getRow(*lane)]
                   [quarter / 2 * kSide + getColumn(*lane)]);
    for (unsigned half = 0; half < 2; ++half)
      for (auto [k, term] :
           llvm::enumerate(decode((&(*lane)[product.b])[half])))
        b[half * kSide + getColumn(*lane) + k][getRow(*lane)] = term;
  }
  addProduct(thread.warp, a, b, product.addend, product.result, /*first=*/0);
}
