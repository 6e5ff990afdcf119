// Ridge regression over rows: the c that minimises ‖x − cA‖² + l2·‖c‖². With l2 = 0 it is the
// least-squares solution of least norm.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "linalg/kernels.hpp"
#include "linalg/precision.hpp"
#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Rows in double, divided by the power of two that brings them, or else `least_size`, to about 1.
struct ScaledRows {
  template <class T>
  explicit ScaledRows(const Matrix<T>& given, double least_size = 0)
      : rows(converted<double>(given)),
        size(binary_scale(std::max(max_magnitude(rows), least_size))) {
    for (Index j = 0; j < rows.rows(); ++j) scale(rows[j], 1 / size, rows.cols());
  }

  /// The penalty that stands for the caller's.
  [[nodiscard]] double scaled(double l2) const { return std::min(l2 / size / size, kHuge<double>); }

  Matrix<double> rows;
  double size;
};

/// Solves for one x, over the first `n_rows` rows, of any shape, rank and condition. `c` is padded.
/// Returns whether the answer is proved.
bool ridge_solve(const Matrix<double>& rows, Index n_rows, const double* x, double l2,
                 Precision precision, double* c);

/// The same for each of many penalties, which share the work. `take(c, is_proved)` gets the
/// answers in order.
void ridge_solve_each(const Matrix<double>& rows, const double* x, std::span<const double> l2s,
                      const std::function<void(double* c, bool is_proved)>& take);

struct ShortSide;

/// ridge_solve() for rows that change a few at a time. It updates their Gram matrix.
class RidgeSequence {
 public:
  /// The rows have ascending `names`, and until forget() a name must keep its row.
  bool solve(const Matrix<double>& rows, std::span<const std::int32_t> names, const double* x,
             double l2, Precision precision, double* c);
  void forget() { last_.reset(); }

 private:
  std::shared_ptr<const ShortSide> last_;
  std::vector<std::int32_t> last_names_;
};

/// The matrix P, of A's shape, such that c = P·x for every x. There is none if A is so
/// ill-conditioned that P's rounding would spoil the fit.
std::optional<Matrix<double>> ridge_operator(const Matrix<double>& rows, double l2);

/// Replaces the row-major `sides` by system⁻¹·sides. It reads the system's upper triangle, and uses
/// it up.
void solve_positive_definite(double* system, Index size, double* sides, Index n_sides, Team& team);

}  // namespace sparsecode::SPARSECODE_LEVEL
