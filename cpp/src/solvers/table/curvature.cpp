#include "solvers/table/curvature.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

Curvature::Curvature(Variables& variables)
    : variables_(variables),
      scores_(variables.samples().n_outputs(), variables.samples().n_rows()) {}

void Curvature::renew() {
  const Values& is_free = variables_.is_free();
  variables_.select(is_free, free_);
  // Where columns are dependent, this keeps the gradient's rounding from moving anything far.
  constexpr double kDamping = 1e-14;
  ridges_ = kDamping * variables_.norms().square() * is_free;
  directions_.setZero(is_free.size());
  bent_.clear();
  for (const Variables::Block& block : variables_.blocks()) {
    const double size = block.size() > 1 ? block.of(variables_.values()).matrix().norm() : 0;
    const double bend = size > 0 ? block.weight / size : 0;
    if (block.ridge + bend > 0) block.of(ridges_) += (block.ridge + bend) * block.of(is_free);
    if (bend == 0) continue;
    block.of(directions_) = block.of(variables_.values()) / size;
    const auto own = block.of(variables_.curvatures()) + block.ridge;
    bent_.push_back(
        {&block, bend, bend / (block.of(directions_).square() * own / (own + bend)).sum()});
  }
  diagonal_ = (variables_.curvatures() + ridges_) * is_free;
  inverse_diagonal_ = is_free / diagonal_.max(std::numeric_limits<double>::min());

  keep_or_drop_factors();
}

void Curvature::keep_or_drop_factors() {
  // A sparse value takes as long as several dense ones, and one in a product of matrices far less.
  constexpr double kSparse = 4;
  constexpr double kBlocked = 0.4;
  constexpr double kMostRows = 8192;
  n_products_ = 0;
  is_fresh_ = false;
  // The curvature of a block's norm changes too fast for a factor to last.
  if (!bent_.empty()) {
    factors_.clear();
    spent_ = 0;
  }

  const auto n_rows = static_cast<double>(scores_.cols());
  std::vector<std::vector<std::int32_t>> missing(factors_.size());
  double extension_cost = product_cost_ = factor_cost_ = 0;
  for (Index k = 0; k < length(free_); ++k) {
    double n_stored = 0;
    double pass = n_rows;
    for (const Index place : free_[k]) {
      const Column& column = variables_.table()[place];
      n_stored += column.size;
      pass += column.size * (column.is_dense ? 1 : kSparse) + 20;
    }
    const auto size = static_cast<double>(free_[k].size());
    product_cost_ += 2 * pass;
    factor_cost_ += pass * (10 + kBlocked * n_stored / n_rows / 2) + size * size * (size / 3 + 40);
    if (size > kMostRows) factor_cost_ = kHuge<double>;
    if (factors_.empty()) continue;
    missing[k] = factors_[k].prune(variables_.is_free(), free_[k]);
    extension_cost +=
        static_cast<double>(missing[k].size()) * (pass + size * size) + 3 * size * size;
  }
  const double plain_cost = 2 * static_cast<double>(n_plain_products_) * product_cost_;
  if (extension_cost > std::min(plain_cost, factor_cost_)) factors_.clear();
  for (Index k = 0; k < length(factors_); ++k) factors_[k].extend(variables_, missing[k], ridges_);
}

void Curvature::renumber(std::span<const Index> origins) {
  if (factors_.empty()) return;
  std::vector<Index> places(diagonal_.size(), -1);
  for (Index place = 0; place < length(origins); ++place) {
    if (origins[place] >= 0) places[origins[place]] = place;
  }
  for (KeptFactor& factor : factors_) factor.renumber(places);
  diagonal_.resize(length(origins));
}

void Curvature::multiply(const Values& direction, Values& out) {
  constexpr Index kProductsWithFactor = 2;
  if (++n_products_ > kProductsWithFactor) spent_ += product_cost_;
  if (factors_.empty()) n_plain_products_ = std::max(n_plain_products_, n_products_);
  out.setZero(direction.size());
  variables_.combine(free_, direction, scores_);
  variables_.loss().apply_hessian(scores_);
  variables_.correlate(free_, scores_, out);
  out += ridges_ * direction;
  for (const auto& [block, bend, gain] : bent_) {
    const auto own = block->of(directions_);
    block->of(out) -= bend * (own * block->of(direction)).sum() * own;
  }
}

void Curvature::precondition(const Values& gradient, Values& out) {
  if (!factors_.empty()) {
    out = gradient;
    for (KeptFactor& factor : factors_) factor.solve(out);
    return;
  }
  out = gradient * inverse_diagonal_;
  for (const auto& [block, bend, gain] : bent_) {
    const auto own = block->of(directions_) * block->of(inverse_diagonal_);
    block->of(out) += gain * (own * block->of(gradient)).sum() * own;
  }
}

bool Curvature::factor_if_due() {
  // A fresh factor leaves out only what couples the outputs, and another would do no better.
  if (spent_ < factor_cost_ || is_fresh_) return false;
  is_fresh_ = true;
  factors_.clear();
  for (Index k = 0; k < length(free_); ++k) factor(k);
  spent_ = 0;
  return true;
}

void Curvature::factor(Index output) {
  const std::vector<std::int32_t>& places = free_[output];
  Matrix<double> hessian = variables_.table().of_columns(places).gram(
      variables_.loss().curvatures(output), variables_.team());
  for (Index row = 0; row < length(places); ++row) hessian[row][row] += ridges_[places[row]];
  for (const auto& [block, bend, gain] : bent_) {
    const Index begin = std::ranges::lower_bound(places, block->begin) - places.begin();
    const Index end = std::ranges::lower_bound(places, block->end) - places.begin();
    for (Index i = begin; i < end; ++i) {
      for (Index j = begin; j < end; ++j)
        hessian[i][j] -= bend * directions_[places[i]] * directions_[places[j]];
    }
  }
  for (Index row = 0; row < length(places); ++row)
    hessian[row][row] = std::max(hessian[row][row], kEpsilon<double> * diagonal_[places[row]]);
  factors_.emplace_back(variables_, output, places, hessian);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
