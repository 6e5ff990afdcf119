#include "regression/compression.hpp"

#include "linalg/inverse_cholesky.hpp"
#include "solvers/optimality/criterion.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// Inner products cannot tell a column with less of a squared pivot from a dependent one.
constexpr double kLeastPivot = 1e-6;
constexpr double kMostInverseTrace = 1e8;
/// The largest relative residual of a column that depends on others, after refinement. It is a few
/// dozen rounding errors.
constexpr double kDependent = 1e-14;

/// Orthogonalises the centred columns in turn, by their inner products.
class Elimination {
 public:
  Elimination(const Samples& samples, const Matrix<double>& moments, const Matrix<double>& summed)
      : samples_(samples),
        moments_(moments),
        coefficients_(moments.rows()),
        means_(moments.rows() - 1) {
    for (Index j = 0; j < length(means_); ++j) {
      if (samples.has_intercept) means_[j] = moments[length(means_)][j] / samples.total_weight;
      units_.push_back(summed[j][j] > 0 ? 1 / std::sqrt(summed[j][j]) : 0);
    }
  }

  /// Writes a feature's coordinates. False if it is nearly dependent, but not quite.
  bool take(Atom feature, double* coordinates) {
    const double unit = units_[feature];
    const double energy = product(feature, feature) * unit * unit;
    const Column& column = (*samples_.table)[feature];
    if (energy < kLeastPivot && samples_.norm_about(samples_.centre_of(column), column) == 0) {
      means_[feature] = samples_.centre_of(column);
      return true;
    }
    const double squared_pivot = energy - project(feature, coordinates) * unit * unit;
    scale(coefficients_.data(), unit, rank());
    if (squared_pivot < kLeastPivot) {
      const double terms = 1 + squared_norm(coefficients_.data(), rank());
      scale(coefficients_.data(), 1 / unit, rank());
      const double norm = std::min(samples_.compute_typical_norm(column), 1 / unit);
      return compute_refined_error(feature, column) <= std::pow(kDependent * norm, 2) * terms;
    }
    coordinates[rank()] = std::sqrt(squared_pivot) / unit;
    factor_.append(coefficients_.data(), squared_pivot);
    kept_.push_back(feature);
    return true;
  }

  /// Writes a column's coordinates, and returns their energy.
  double project(Index j, double* coordinates) {
    clear_padding(coefficients_.data(), rank());
    for (Index i = 0; i < rank(); ++i) coefficients_[i] = product(j, kept_[i]) * units_[kept_[i]];
    return factor_.solve(coefficients_.data(), coefficients_.data(), coordinates);
  }

  /// The squared error that the last projection leaves, from the samples themselves.
  double error_left(Index j, const Column& column) {
    return compute_squared_norm(compute_residual(j, column));
  }

  /// The rounding error of a fit to the last projected column, whose norm is `column_norm`.
  [[nodiscard]] double bound_fit_error(double column_norm) const {
    const double terms = column_norm + std::sqrt(squared_norm(coefficients_.data(), rank()));
    return product_rounding<double>(samples_.n_rows()) * terms * std::sqrt(factor_.inverse_trace());
  }

  [[nodiscard]] Index rank() const { return factor_.size(); }
  [[nodiscard]] bool is_accurate() const { return factor_.inverse_trace() <= kMostInverseTrace; }
  [[nodiscard]] const std::vector<double>& means() const { return means_; }

 private:
  /// Subtracts the combination coefficients_ of the kept columns from `values`, and adds `offset`.
  void subtract_projection(double offset, Array<double>& values) const {
    checkpoint();
    std::vector<double> multiples(rank());
    for (Index i = 0; i < rank(); ++i) {
      multiples[i] = -coefficients_[i] * units_[kept_[i]];
      offset -= multiples[i] * means_[kept_[i]];
    }
    for (Index i = 0; i < samples_.n_rows(); ++i) values[i] += offset;
    samples_.table->add(kept_, multiples.data(), values.data());
  }

  [[nodiscard]] Array<double> compute_residual(Index j, const Column& column) const {
    Array<double> residual(samples_.n_rows());
    column.add_weighted(1, Array<double>(samples_.n_rows(), 1).data(), residual.data());
    subtract_projection(-means_[j], residual);
    return residual;
  }

  [[nodiscard]] double compute_squared_norm(const Array<double>& values) const {
    return Column::dense(values.data(), samples_.n_rows()).energy(samples_.weights.data());
  }

  /// As error_left(), after one step of iterative refinement, which removes the error that the
  /// squared condition number leaves in the coefficients.
  double compute_refined_error(Index j, const Column& column) {
    Array<double> residual = compute_residual(j, column);
    Array<double> weighted(samples_.n_rows());
    Column::dense(residual.data(), samples_.n_rows())
        .add_weighted(1, samples_.weights.data(), weighted.data());
    const double mean = samples_.centre_of(Column::dense(residual.data(), samples_.n_rows()));
    samples_.table->dots(kept_, weighted.data(), coefficients_.data());
    for (Index i = 0; i < rank(); ++i) {
      coefficients_[i] -= samples_.total_weight * mean * means_[kept_[i]];
      coefficients_[i] *= units_[kept_[i]];
    }
    factor_.solve(coefficients_.data(), coefficients_.data());
    subtract_projection(-mean, residual);
    return compute_squared_norm(residual);
  }

  [[nodiscard]] double product(Index i, Index j) const {
    return moments_[i][j] - samples_.total_weight * means_[i] * means_[j];
  }

  const Samples& samples_;
  const Matrix<double>& moments_;
  InverseCholesky<double> factor_;
  std::vector<Atom> kept_;
  /// Of the last projection, on the kept columns at unit size.
  Array<double> coefficients_;
  std::vector<double> means_;
  std::vector<double> units_;
};

}  // namespace

Matrix<double> moments_of(const Samples& samples, Team& team) {
  Table columns = *samples.table;
  for (Index k = 0; k < samples.n_outputs(); ++k) columns.append(samples.target(k));
  const Array<double> ones(samples.n_rows(), 1);
  columns.append(Column::dense(ones.data(), samples.n_rows()));
  return columns.gram(samples.weights.data(), team);
}

std::optional<Compressed> Compressed::of(const Samples& samples, const Matrix<double>& moments,
                                         const Matrix<double>& summed) {
  const Index n_features = samples.n_features();
  Elimination elimination(samples, moments, summed);
  Matrix<double> columns(n_features, n_features);
  for (Atom j = 0; j < n_features; ++j) {
    if (j > 64) checkpoint();
    if (!elimination.take(j, columns[j])) return std::nullopt;
  }
  if (!elimination.is_accurate()) return std::nullopt;

  Matrix<double> targets(samples.n_outputs(), n_features);
  double error_left_out = 0;
  for (Index k = 0; k < samples.n_outputs(); ++k) {
    // An outlier among the rows that were subtracted has left only its rounding.
    if (moments[n_features + k][n_features + k] <
        kLeastPivot * summed[n_features + k][n_features + k])
      return std::nullopt;
    elimination.project(n_features + k, targets[k]);
    const double error = elimination.error_left(n_features + k, samples.target(k));
    const double shift =
        elimination.bound_fit_error(std::sqrt(summed[n_features + k][n_features + k]));
    if (!kDoubleCriterion.accepts_gap(bound_gap_by_curvature(shift * shift, error)) &&
        !kDoubleCriterion.accepts_residual(shift, samples.compute_typical_norm(samples.target(k))))
      return std::nullopt;
    error_left_out += error;
  }
  Array<double> weights(n_features);
  std::fill_n(weights.data(), n_features, 1);
  return Compressed{{std::make_shared<Table>(std::move(columns)),
                     std::make_shared<Matrix<double>>(std::move(targets)), Loss::Squared, false,
                     std::move(weights), samples.total_weight, error_left_out, true},
                    samples.has_intercept ? elimination.means() : std::vector<double>()};
}

void Compressed::restore_intercepts(LinearFit& fit) const {
  if (means.empty()) return;
  fit.intercepts.assign(means.begin() + samples.n_features(), means.end());
  for (const auto& [output, feature, value] : fit.coefficients)
    fit.intercepts[output] -= value * means[feature];
}

}  // namespace sparsecode::SPARSECODE_LEVEL
