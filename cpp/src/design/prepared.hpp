#pragma once

namespace sparsecode::detail {

/// What a Dictionary points to. Each instruction set has its own form of it, Atoms.
struct Prepared {
  virtual ~Prepared() = default;
};

}  // namespace sparsecode::detail
