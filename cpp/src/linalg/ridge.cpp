#include "linalg/ridge.hpp"

#include "linalg/cholesky.hpp"
#include "linalg/pivoted_ridge.hpp"
#include "linalg/tridiagonal.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

using Dense = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using Eigen::indexing::all;
using Strided = Eigen::Map<const Dense, 0, Eigen::OuterStride<>>;

// Past these condition numbers, the normal equations lose too many digits: for a product with their
// inverse, and for a solution that is refined.
constexpr double kMostForOperator = 1e7;
constexpr double kMostForRefinement = 1e10;
constexpr double kLastError = 1e-10;

/// A or Aᵀ, whichever has fewer rows. Ridge regression needs only that side's Gram matrix.
Dense short_side(const Matrix<double>& rows, Index n_rows) {
  const Strided columns(rows[0], rows.cols(), n_rows, Eigen::OuterStride<>(rows.stride()));
  if (n_rows > rows.cols()) return columns;
  Dense wide(n_rows, rows.cols());
  for_each_slice(wide.cols(), wide.rows(), nullptr, [&](Index first, Index count) {
    wide.middleCols(first, count) = columns.middleRows(first, count).transpose();
  });
  return wide;
}

void add_lower_gram(const Dense& wide, double sign, Dense& gram) {
  for_each_slice(wide.cols(), wide.rows(), nullptr, [&](Index first, Index count) {
    gram.selfadjointView<Eigen::Lower>().rankUpdate(wide.middleCols(first, count), sign);
  });
}

Dense lower_gram(const Dense& wide) {
  Dense gram = Dense::Zero(wide.rows(), wide.rows());
  add_lower_gram(wide, 1, gram);
  return gram;
}

/// How a list of rows differs from the last.
struct Changes {
  Changes(std::span<const std::int32_t> last, std::span<const std::int32_t> names) {
    for (Index i = 0, j = 0; i < length(names) || j < length(last);) {
      if (j == length(last) || (i < length(names) && names[i] < last[j])) {
        joined.push_back(i++);
      } else if (i == length(names) || last[j] < names[i]) {
        left.push_back(j++);
      } else {
        kept.push_back(i++);
        kept_from.push_back(j++);
      }
    }
  }

  // Places in the new list.
  std::vector<Index> joined;
  std::vector<Index> kept;
  // Places in the last.
  std::vector<Index> kept_from;
  std::vector<Index> left;
};

}  // namespace

/// What the normal equations of all penalties share.
struct ShortSide {
  ShortSide(const Matrix<double>& rows, Index n_rows)
      : is_transposed(n_rows > rows.cols()),
        wide(short_side(rows, n_rows)),
        gram(lower_gram(wide)),
        row_norms(gram.diagonal().cwiseSqrt()) {}

  ShortSide(const Matrix<double>& rows, Index n_rows, const ShortSide& last, const Changes& changes)
      : is_transposed(n_rows > rows.cols()), wide(short_side(rows, n_rows)) {
    if (is_transposed != last.is_transposed || 2 * length(changes.joined) > n_rows) {
      gram = lower_gram(wide);
    } else {
      is_transposed ? update_sum(last, changes) : update_entries(last, changes);
    }
    row_norms = gram.diagonal().cwiseAbs().cwiseSqrt();
  }

  [[nodiscard]] Index n_rows() const { return is_transposed ? wide.cols() : wide.rows(); }

  bool is_transposed;
  Dense wide;
  /// Only its lower triangle counts.
  Dense gram;
  /// Of `wide`. They outlast `gram`, which a factor may use up.
  Vector row_norms;

 private:
  void update_sum(const ShortSide& last, const Changes& changes) {
    const Dense left = last.wide(all, changes.left);
    // To take most of a sum away would leave its rounding.
    if (2 * left.squaredNorm() > last.gram.trace()) {
      gram = lower_gram(wide);
      return;
    }
    gram = last.gram;
    add_lower_gram(wide(all, changes.joined), 1, gram);
    add_lower_gram(left, -1, gram);
  }

  void update_entries(const ShortSide& last, const Changes& changes) {
    gram.resize(wide.rows(), wide.rows());
    gram(changes.kept, changes.kept) = last.gram(changes.kept_from, changes.kept_from);
    const Dense products = wide * Dense(wide(changes.joined, all)).transpose();
    gram(all, changes.joined) = products;
    gram(changes.joined, all) = products.transpose();
  }
};

namespace {

struct NormalEquations {
  NormalEquations(Dense unpenalised, double l2)
      : gram(std::move(unpenalised)),
        diagonal(gram.diagonal().array() += l2),
        factor(gram.data(), gram.rows()) {}

  /// A bound on the condition number, which is sought only if the penalty's own is not `enough`.
  /// Unequal norms cost a Cholesky factor no digits, so it may be taken at a unit diagonal.
  [[nodiscard]] double condition(double l2, double enough, bool at_unit_diagonal) const {
    if (!factor.exists()) return std::numeric_limits<double>::infinity();
    if (diagonal.sum() < enough * l2) return diagonal.sum() / l2;
    const Vector squares = at_unit_diagonal ? diagonal : Vector::Ones(diagonal.size());
    return diagonal.cwiseQuotient(squares).sum() * factor.inverse_norm(squares.cwiseSqrt());
  }

  Dense gram;
  Vector diagonal;
  Cholesky factor;
};

/// Solves the normal equations by `solve(side)`, and refines the answer on the rows themselves.
/// False if their condition is too large for that, or the duality gap rejects the answer.
bool solve_and_refine(const ShortSide& side, double condition,
                      const std::function<void(Vector&)>& solve, const double* x, double l2,
                      double* c) {
  if (!(condition < kMostForRefinement)) return false;
  const Index n_rows = side.n_rows();
  clear_padding(c, n_rows);
  const Eigen::Map<const Vector> signal(x, side.wide.size() / n_rows);
  Eigen::Map<Vector> code(c, n_rows);
  code.setZero();
  Vector solution = Vector::Zero(side.wide.rows());
  // Bounds the terms of wideᵀ·solution, and so its rounding error.
  Vector magnitudes = solution;
  // Each round leaves about this share of the error, and the bound is a loose one.
  const double contraction = condition * kEpsilon<double>;
  for (int round = 0; std::pow(contraction, round) > kLastError; ++round) {
    Vector step = side.is_transposed
                      ? Vector(signal - side.wide * code)
                      : Vector(side.wide * Vector(signal - side.wide.transpose() * code));
    step -= l2 * solution;
    solve(step);
    solution += step;
    magnitudes += step.cwiseAbs();
    code += side.is_transposed ? Vector(side.wide.transpose() * step) : step;
  }
  if (!side.is_transposed || side.row_norms.squaredNorm() < kMostForRefinement * l2) return true;
  // The condition number at a unit diagonal does not bound the rounding of wideᵀ·solution.
  // So this measures the duality gap: ‖r − l2·solution‖² + l2·‖code − wideᵀ·solution‖².
  const Vector residual = signal - side.wide * code;
  const double code_error = kEpsilon<double> * magnitudes.dot(side.row_norms);
  const double gap = (residual - l2 * solution).squaredNorm() + l2 * code_error * code_error;
  constexpr Precision kPrecision = Precision::of<double>();
  return gap <=
             kPrecision.tolerance.objective * (residual.squaredNorm() + l2 * code.squaredNorm()) ||
         kPrecision.is_exact_fit(gap, signal.squaredNorm());
}

bool solve_by_cholesky(const ShortSide& side, Dense gram, const double* x, double l2, double* c) {
  const NormalEquations normal(std::move(gram), l2);
  const auto solve = [&](Vector& step) { normal.factor.solve(step); };
  return solve_and_refine(side, normal.condition(l2, kMostForRefinement, true), solve, x, l2, c);
}

bool solve_either_way(const Matrix<double>& rows, const ShortSide& side, Dense gram,
                      const double* x, double l2, Precision precision, double* c) {
  return solve_by_cholesky(side, std::move(gram), x, l2, c) ||
         PivotedRidge(rows, side.n_rows(), l2, precision).solve(x, c);
}

}  // namespace

bool ridge_solve(const Matrix<double>& rows, Index n_rows, const double* x, double l2,
                 Precision precision, double* c) {
  ShortSide side(rows, n_rows);
  return solve_either_way(rows, side, std::move(side.gram), x, l2, precision, c);
}

bool RidgeSequence::solve(const Matrix<double>& rows, std::span<const std::int32_t> names,
                          const double* x, double l2, Precision precision, double* c) {
  const Index n_rows = length(names);
  last_ = last_ ? std::make_shared<ShortSide>(rows, n_rows, *last_, Changes(last_names_, names))
                : std::make_shared<ShortSide>(rows, n_rows);
  last_names_.assign(names.begin(), names.end());
  return solve_either_way(rows, *last_, last_->gram, x, l2, precision, c);
}

void ridge_solve_each(const Matrix<double>& rows, const double* x, std::span<const double> l2s,
                      const std::function<void(double* c, bool is_proved)>& take) {
  const ShortSide side(rows, rows.rows());
  const Tridiagonal reduced(side.gram);
  const double least = reduced.least_eigenvalue();
  Array<double> code(rows.rows());
  double* c = code.data();
  std::optional<PivotedRidge> shared;
  const auto solve_by_pivoting = [&](double l2) {
    const Precision precision = Precision::of<double>();
    if (!shared) shared.emplace(rows, rows.rows(), std::ranges::min(l2s), precision);
    shared->set_penalty(l2);
    return shared->solve(x, c) || PivotedRidge(rows, rows.rows(), l2, precision).solve(x, c);
  };
  for (const double l2 : l2s) {
    checkpoint();
    const auto solve = [&](Vector& step) { reduced.solve(l2, step); };
    take(c, solve_and_refine(side, 1 + side.gram.trace() / (least + l2), solve, x, l2, c) ||
                (!shared && solve_by_cholesky(side, side.gram, x, l2, c)) || solve_by_pivoting(l2));
  }
}

std::optional<Matrix<double>> ridge_operator(const Matrix<double>& rows, double l2) {
  ShortSide side(rows, rows.rows());
  const NormalEquations normal(std::move(side.gram), l2);
  // Fitting a faint feature takes large coefficients, which nothing would check.
  if (!(normal.condition(l2, kMostForOperator, !side.is_transposed) < kMostForOperator))
    return std::nullopt;
  normal.factor.solve_columns(side.wide);
  Matrix<double> result(rows.rows(), rows.cols());
  for (Index i = 0; i < rows.rows(); ++i) {
    check_cancellation_at_row(i, rows.cols());
    for (Index f = 0; f < rows.cols(); ++f)
      result[i][f] = side.is_transposed ? side.wide(f, i) : side.wide(i, f);
  }
  return result;
}

void solve_positive_definite(double* system, Index size, double* sides, Index n_sides, Team& team) {
  const Cholesky factor(system, size, &team);
  if (!factor.exists()) throw std::runtime_error("the normal equations are not positive definite");
  Eigen::Map<Dense> transposed(sides, n_sides, size);
  Dense solution = transposed.transpose();
  factor.solve_columns(solution);
  transposed = solution.transpose();
}

}  // namespace sparsecode::SPARSECODE_LEVEL
