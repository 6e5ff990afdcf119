#include "linalg/pivoted_ridge.hpp"

#include "linalg/robust_norm.hpp"
#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

PivotedRidge::PivotedRidge(const Matrix<double>& rows, Index n_rows, double l2, Precision precision)
    : rows_(rows),
      n_rows_(n_rows),
      l2_(l2),
      precision_(precision),
      multipliers_(std::min(n_rows, rows.cols()), n_rows) {
  orthogonalise();
  products_ = Matrix<double>(basis_.size(), basis_.size());
  for (Index k = 0; k < basis_.size(); ++k) {
    checkpoint();
    dot_rows(k + 1, rows_of(multipliers_), multipliers_[k], n_rows_, products_[k]);
  }
  set_penalty(l2);
}

void PivotedRidge::orthogonalise() {
  const Index size = rows_.cols();
  const auto resolution = precision_.resolution<double>(size);
  const auto arithmetic_resolution = Precision::of<double>().resolution<double>(size);
  Matrix<double> units(n_rows_, size);
  std::vector<double> norms(n_rows_);
  for (Index j = 0; j < n_rows_; ++j) {
    std::copy_n(rows_[j], size, units[j]);
    norms[j] = normalize(units[j], size);
  }
  // The part of each unit row that L does not account for yet, and its length as given: zero once
  // the row is a pivot or dependent.
  Matrix<double> outside = units.copy();
  std::vector<double> lengths = norms;

  // How many times longer a part is than the rounding of its terms. A penalty bounds the
  // coefficients, so under one the data's rounding does no harm, and is taken as it is.
  const auto independence = [&](Index j, double part, double terms) {
    if (part <= arithmetic_resolution * terms) return 0.0;
    const double penalty = std::sqrt(l2_) / norms[j];
    const double rounding = penalty > resolution * terms ? arithmetic_resolution : resolution;
    return std::max(part, penalty) / (rounding * terms);
  };

  basis_.clear(size);
  Array<double> coordinates(multipliers_.rows());
  Array<double> coefficients(multipliers_.rows());
  std::vector<bool> is_pivot(n_rows_);
  double least_independence = kClearRankGap;
  while (basis_.size() < multipliers_.rows()) {
    checkpoint();
    const Index pivot = std::ranges::max_element(lengths) - lengths.begin();
    if (std::exchange(lengths[pivot], 0) == 0) break;
    basis_.split(units[pivot], coordinates.data());
    std::copy_n(coordinates.data(), coordinates.size(), coefficients.data());
    basis_.to_coefficients(coefficients.data());
    const double part = std::sqrt(squared_norm(units[pivot], size));
    const double margin =
        independence(pivot, part, std::sqrt(1 + squared_norm(coefficients.data(), basis_.size())));
    if (margin <= 1) continue;
    least_independence = std::min(least_independence, margin);

    const Index k = basis_.size();
    basis_.append(units[pivot], coordinates.data());
    pivots_.push_back(part * norms[pivot]);
    multipliers_[k][pivot] = 1;
    is_pivot[pivot] = true;
    std::fill_n(outside[pivot], size, 0.0);
    for (Index j = 0; j < n_rows_; ++j) {
      // The rounding of a long, dependent row must not pass for the direction of a short one.
      if (lengths[j] == 0) continue;
      const double coordinate = dot(outside[j], basis_.direction(k), size);
      multipliers_[k][j] = coordinate * norms[j] / pivots_[k];
      add_scaled(outside[j], -coordinate, basis_.direction(k), size);
      const double left = std::sqrt(squared_norm(outside[j], size));
      lengths[j] = independence(j, left, 1) > 1 ? left * norms[j] : 0;
    }
  }

  const Index n_used = n_rows_ - std::ranges::count(norms, 0);
  is_rank_clear_ = basis_.size() == std::min(n_used, size) || least_independence >= kClearRankGap;
  // Where a few entries dominate a row, the others may be independent below its rounding.
  for (Index j = 0; basis_.size() < std::min(n_used, size) && j < n_rows_; ++j) {
    if (is_pivot[j] || std::sqrt(l2_) > kClearRankGap * resolution * norms[j]) continue;
    is_rank_clear_ = is_rank_clear_ && !has_dominant_entries(Column::dense(rows_[j], size));
  }
  // A row can be dependent only by way of huge coefficients. L is then no account of it.
  for (Index j = 0; j < n_rows_; ++j) {
    if (precision_.is_exact_fit(squared_norm(outside[j], size), 1)) continue;
    for (Index k = 0; k < basis_.size(); ++k) multipliers_[k][j] = 0;
    is_rank_clear_ = false;
  }
}

void PivotedRidge::set_penalty(double l2) {
  l2_ = l2;
  normal_.clear();
  Array<double> column(basis_.size());
  for (Index k = 0; k < basis_.size(); ++k) {
    checkpoint();
    std::copy_n(products_[k], k + 1, column.data());
    const double penalty = std::min(std::sqrt(l2_) / pivots_[k], kHuge<double>);
    const double diagonal = std::exchange(column[k], 0) + penalty * penalty;
    const double explained = normal_.solve(column.data(), column.data());
    normal_.append(column.data(), std::max(diagonal - explained, kEpsilon<double> * diagonal));
  }
}

bool PivotedRidge::solve(const double* x, double* c) const {
  constexpr int kRounds = 3;
  const Index rank = basis_.size();
  const Index size = rows_.cols();
  Array<double> weights(rank);
  Array<double> step(rank);
  Array<double> work(rank);
  Array<double> residual(size);
  Array<double> stray(size);
  std::fill_n(c, padded<double>(n_rows_), 0.0);
  // With c = L·weights, the optimum has Q·r = l2·Δ⁻¹·weights. Residuals come from the rows
  // themselves, so this also sees what the factors left out of them.
  const auto measure_error = [&] {
    subtract_rows(size, from(x), n_rows_, c, rows_of(rows_), into(residual.data()));
    for (Index k = 0; k < rank; ++k) {
      step[k] = dot(basis_.direction(k), residual.data(), size) - l2_ * (weights[k] / pivots_[k]);
    }
  };
  measure_error();
  for (int round = 0; round < kRounds; ++round) {
    for (Index k = 0; k < rank; ++k) step[k] /= pivots_[k];
    normal_.solve(step.data(), step.data(), work.data());
    add_scaled(weights.data(), 1.0, step.data(), rank);
    for (Index k = 0; k < rank; ++k) add_scaled(c, step[k], multipliers_[k], n_rows_);
    measure_error();
  }

  // The part of the fit that lies outside Q's span is error too.
  for (Index f = 0; f < size; ++f) stray[f] = x[f] - residual[f];
  for (Index k = 0; k < rank; ++k) {
    const double* direction = basis_.direction(k);
    add_scaled(stray.data(), -dot(direction, stray.data(), size), direction, size);
  }
  const double excess = squared_norm(step.data(), rank) + squared_norm(stray.data(), size);
  const double cost =
      squared_norm(residual.data(), size) + (l2_ > 0 ? l2_ * squared_norm(c, n_rows_) : 0);
  const double energy = squared_norm(x, size);
  if (!is_rank_clear_) return precision_.is_exact_fit(cost, energy);
  return excess <= precision_.tolerance.objective * cost || precision_.is_exact_fit(excess, energy);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
