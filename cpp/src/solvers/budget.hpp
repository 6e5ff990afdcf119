#pragma once

#include <limits>
#include <optional>

#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The iterations that the caller allows one signal. Spending them also listens for a cancellation.
class Budget {
 public:
  explicit Budget(std::optional<Index> limit = std::nullopt)
      : limit_(limit.value_or(std::numeric_limits<Index>::max())) {}

  /// Takes one iteration, if one is left.
  bool spend() {
    if (spent_ == limit_) return false;
    if (++spent_ % 32 == 0) checkpoint();
    return true;
  }

  [[nodiscard]] Index spent() const { return spent_; }

 private:
  Index limit_;
  Index spent_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
