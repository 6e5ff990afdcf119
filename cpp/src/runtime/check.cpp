#include "runtime/check.hpp"

#include <cmath>

namespace sparsecode {
namespace {

template <class T>
void require_finite_row(std::string_view name, Index row, const T* values, Index size) {
  const T* bad = std::find_if(values, values + size, [](T v) { return !std::isfinite(v); });
  if (bad != values + size) reject_value(name, row, bad - values, *bad);
}

}  // namespace

void reject_value(std::string_view name, Index row, Index column, double value) {
  reject(name, " contains ", std::isnan(value) ? "NaN" : "infinity", " at row ", row, ", column ",
         column, "; values must be finite");
}

void require_non_negative(std::string_view name, double value) {
  if (!std::isfinite(value) || value < 0) {
    reject(name, " must be finite and non-negative, got ", value);
  }
}

void require_positive(std::string_view name, double value) {
  if (!std::isfinite(value) || value <= 0)
    reject(name, " must be finite and positive, got ", value);
}

void require_at_least(std::string_view name, Index value, Index least) {
  if (value < least) reject(name, " must be at least ", least, ", got ", value);
}

void require_finite(std::string_view name, Index row, const float* values, Index size) {
  require_finite_row(name, row, values, size);
}

void require_finite(std::string_view name, Index row, const double* values, Index size) {
  require_finite_row(name, row, values, size);
}

}  // namespace sparsecode
