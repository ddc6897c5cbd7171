//===- Layouts.h - Where the elements of a tile live ------------*- C++ -*-===//
//
// There is one layout in registers and one in shared memory, both dictated by
// `wgmma`, so no value is ever converted from one layout to another.
//
// In registers, warp `w` holds rows `16w` to `16w + 15`. Each block of eight
// columns gives a lane four elements, numbered here as in its vector:
//
//                   columns 0 1   2 3   4 5   6 7  |  8 9  ...
//     row 0         lane 0: 0 1   lane 1, 2, 3     |  lane 0: 4 5
//     row 1         lanes 4 to 7                   |
//     ...
//     row 8         lane 0: 2 3   lane 1, 2, 3     |  lane 0: 6 7
//
// A tile of one column is a vector of two, for those two rows, alike in the
// four lanes of a quad. Two 16-bit elements fill a register, and four registers
// are then just the left factor of a product of 16 terms.
//
// `mma.sync` holds a warp's 16 rows in the same way. With it a tile may also
// have 128 rows: each block of columns then gives a lane four more elements,
// which lie 64 rows below the first four.
//
// In shared memory, a buffer is cut into *panels* of 128, 64 or 32 bytes a row.
// Within a panel, the number of each 16-byte chunk is XORed with address bits 7
// and up, so that the same chunk of eight rows falls in eight different banks.
// A row may end inside its last panel.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_CONVERSION_WGTONVVM_LAYOUTS_H
#define SWA_LIB_CONVERSION_WGTONVVM_LAYOUTS_H

#include "swa/Dialect/SWA/Utils/Chip.h"
#include "swa/Dialect/SWA/Utils/Expr.h"
#include "swa/Dialect/WG/IR/WG.h"

#include <numeric>

namespace mlir::swa {

/// How many rows of `tile` each thread has a part of.
inline int64_t countThreadRows(ShapedType tile) {
  return 2 * tile.getDimSize(0) / kWarpgroupRows;
}

/// How far the thread's row with this number lies below its first.
inline int64_t getRowOffset(int64_t row) {
  return row / 2 * kWarpgroupRows + row % 2 * 8;
}

/// What a thread holds of `tile`; null if no layout fits.
inline VectorType getFragmentType(RankedTensorType tile) {
  if (tile.getRank() != 2 || !wg::isRegisterHeight(tile.getDimSize(0)))
    return nullptr;
  int64_t columns = tile.getDimSize(1);
  if (columns != 1 && (columns <= 0 || columns % 8 != 0))
    return nullptr;
  return VectorType::get(countThreadRows(tile) *
                             (columns == 1 ? 1 : columns / 4),
                         tile.getElementType());
}

/// An element of a thread's vector.
struct FragmentElement {
  FragmentElement(ShapedType tile, int64_t index) {
    int64_t rows = countThreadRows(tile);
    int64_t run = tile.getDimSize(1) == 1 ? 1 : 2;
    row = index / run % rows;
    column = index / (run * rows) * 8 + index % run;
  }
  /// Which of the thread's rows it lies in.
  int64_t row;
  /// How far it lies from the thread's first column.
  int64_t column;
};

inline constexpr int64_t kChunkBytes = 16;

/// The width of the panels that rows of `columns` are cut into.
inline int64_t getPanelBytes(int64_t columns, int64_t elementBytes) {
  return std::gcd((elementBytes == 2 ? countBufferColumns(columns) : columns) *
                      elementBytes,
                  128);
}

struct BufferLayout {
  explicit BufferLayout(wg::BufferType type)
      : panelBytes(getPanelBytes(type.getColumns(),
                                 type.getRowBytes() / type.getColumns())),
        panels(llvm::divideCeilSigned(type.getRowBytes(), panelBytes)),
        panelStride(type.getCapacity() * panelBytes) {}

  /// Of a row, with the unused end of its last panel.
  int64_t getRowBytes() const { return panels * panelBytes; }
  int64_t getBytes() const { return panels * panelStride; }

  /// The offset of the chunk at `byte` of `row`, before swizzling.
  template <typename Row, typename Byte>
  auto getOffset(Row row, Byte byte) const {
    return row * panelBytes +
           (byte / panelBytes * panelStride + byte % panelBytes);
  }

  /// Where the chunk at `offset` from a multiple of eight rows really lies.
  template <typename Int>
  Int swizzle(Int offset) const {
    return offset ^ ((offset >> 3) & (panelBytes - kChunkBytes));
  }

  int64_t panelBytes, panels, panelStride;
};

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_WGTONVVM_LAYOUTS_H
