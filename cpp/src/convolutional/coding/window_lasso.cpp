#include "convolutional/coding/window_lasso.hpp"

#include "convolutional/coding/window_design.hpp"
#include "solvers/lasso/alphas.hpp"
#include "solvers/lasso/careful_lasso.hpp"
#include "solvers/lasso/gram_lasso.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

namespace {

/// The error that is reported for a code that met the conditions to rounding, but was not
/// confirmed.
constexpr double kUnprovedError = 1 + kEpsilon<double>;

}  // namespace

double WindowLasso::improve(Index signal, const Box& positions) {
  signal_ = signal;
  positions_ = positions;
  const Layout& layout = job_.recordings.layout();
  job_.recordings.read_residual(signal, positions, job_.filters, job_.codes, target_, positions);
  members_.clear();
  layout.for_each_cell(signal, positions, [&](Index cell) {
    members_.insert(members_.end(), job_.codes[cell].begin(), job_.codes[cell].end());
  });
  residual_.copy(target_);
  for (const Activation& own : members_)
    job_.filters.add(own, -own.value, residual_, residual_.data());
  target_.apply_mask(residual_.data());
  set_weights();
  screen();
  admit_best_of_blocks();
  double worst = 0;
  for (const Activation& member : members_) worst = std::max(worst, error_of(member));
  if (worst <= 1) worst = admit_violators();
  if (worst <= 1 && !is_limited_by_rounding_) return worst;

  const bool was_optimal = solve();
  if (worst <= 1 && was_optimal) return worst;
  layout.for_each_cell(signal, positions, [&](Index cell) { job_.codes[cell].clear(); });
  for (const Activation& member : members_) {
    if (member.value != 0) job_.codes[layout.cell_at(signal, member.y, member.x)].push_back(member);
  }
  return std::max(worst, kUnprovedError);
}

/// Sets each atom's weight, and the violation that the criterion accepts for it. Where that is
/// below the rounding error, the conditions alone prove nothing, and solve() must confirm the code.
void WindowLasso::set_weights() {
  double energy = 0;
  for (const Activation& own : members_) energy += own.value * own.value;
  const double signal_norm = job_.recordings.norm(signal_);
  const double noise = 4 * product_rounding<double>(target_.size()) *
                       (std::sqrt(squared_norm(target_.data(), target_.size())) +
                        std::min(std::sqrt(energy), 1e3 * signal_norm));
  const Alphas alphas(job_.options);
  weights_.clear();
  allowances_.clear();
  is_limited_by_rounding_ = false;
  const auto criterion = OptimalityCriterion::from_option(job_.options.tol, job_.tolerance);
  for (Atom k = 0; k < job_.filters.n_atoms(); ++k) {
    const double inverse_norm = job_.filters.unit().inverse_norms()[k];
    const double weight = alphas[k] * inverse_norm / job_.recordings.scale(signal_);
    weights_.push_back(inverse_norm > 0 ? std::min(weight, kHuge<double>) : kHuge<double>);
    const double allowed = criterion.get_max_violation(weights_[k], signal_norm);
    is_limited_by_rounding_ |= allowed < noise;
    allowances_.push_back(std::max({allowed, noise, std::numeric_limits<double>::min()}));
  }
}

void WindowLasso::screen() {
  job_.screen.apply(residual_, positions_, excesses_);
  for (const auto& [atom, y, x, value] : members_)
    excesses_.maps[atom][(y - positions_.y) * excesses_.stride + x - positions_.x] = 0;
  for (Array<float>* array : {&best_, &best_atoms_}) array->reserve(excesses_.size);
  best_.fill(std::numeric_limits<float>::lowest());
  const auto violation = Penalty<float>(job_.options.positive).violation();
  for (Atom k = 0; k < job_.filters.n_atoms(); ++k) {
    const Vec<float> weight =
        splat(static_cast<float>(std::min<double>(weights_[k] / excesses_.scale, kHuge<float>)));
    for_each_vector<float>(excesses_.size, [&, map = excesses_.maps[k]](Index at) {
      const Vec<float> excess = violation(load(map + at), weight);
      store(map + at, excess);
      store(&best_atoms_[at],
            excess > load(&best_[at]) ? splat(static_cast<float>(k)) : load(&best_atoms_[at]));
      store(&best_[at], larger(excess, load(&best_[at])));
    });
  }
  for (const auto& [atom, y, x, value] : members_)
    excesses_.maps[atom][(y - positions_.y) * excesses_.stride + x - positions_.x] = -kHuge<float>;
}

/// Those that nearly violate come too, as the solve would often push them over.
void WindowLasso::admit_best_of_blocks() {
  constexpr double kNearShare = 0.02;
  constexpr Index kLeastBlocks = 400;
  const double area =
      std::max(1.0, static_cast<double>(positions_.size()) /
                        static_cast<double>(std::max(kLeastBlocks, length(members_))));
  const Index height = std::min<Index>(positions_.height, std::lround(std::sqrt(area)));
  const Index width = std::max<Index>(1, std::lround(area / static_cast<double>(height)));
  for (Index top = 0; top < positions_.height; top += height) {
    for (Index left = 0; left < positions_.width; left += width) {
      Index best = top * excesses_.stride + left;
      Box{top, left, height, width}
          .within({0, 0, positions_.height, positions_.width})
          .for_each([&](Index y, Index x) {
            const Index at = y * excesses_.stride + x;
            best = best_[at] > best_[best] ? at : best;
          });
      const auto atom = static_cast<Atom>(best_atoms_[best]);
      float& excess = excesses_.maps[atom][best];
      if (excess * excesses_.scale <= -kNearShare * weights_[atom] || excess <= -kHuge<float> / 2)
        continue;
      excess = -kHuge<float>;
      members_.push_back({atom, static_cast<std::int32_t>(positions_.y + best / excesses_.stride),
                          positions_.x + best % excesses_.stride});
    }
  }
}

/// Measures in double every other position that float's rounding leaves in doubt. Returns the worst
/// error among them.
double WindowLasso::admit_violators() {
  constexpr Index kMostAdmitted = 256;
  const auto doubt =
      static_cast<float>(4 * product_rounding<float>(job_.filters.shape().size()) * excesses_.norm);
  const Index most = length(members_) + kMostAdmitted;
  double worst = 0;
  Box{0, 0, positions_.height, positions_.width}.for_each([&](Index y, Index x) {
    const Index at = y * excesses_.stride + x;
    for (Atom k = 0; best_[at] > -doubt && k < job_.filters.n_atoms() && length(members_) < most;
         ++k) {
      if (excesses_.maps[k][at] <= -doubt) continue;
      const Activation doubtful{k, static_cast<std::int32_t>(positions_.y + y), positions_.x + x};
      const double error = error_of(doubtful);
      worst = std::max(worst, error);
      if (error > 1 || is_limited_by_rounding_) members_.push_back(doubtful);
    }
  });
  return worst;
}

double WindowLasso::error_of(const Activation& member) const {
  const double correlation = job_.filters.dot(member, residual_, residual_.data());
  const double weight = weights_[member.atom];
  if (member.value == 0)
    return std::abs(soft_threshold(correlation, weight, job_.options.positive)) /
           allowances_[member.atom];
  const double inverse_norm = job_.filters.unit().inverse_norms()[member.atom];
  const double slope = std::copysign(weight, member.value) +
                       job_.options.l2 * inverse_norm * inverse_norm * member.value;
  return std::abs(correlation - slope) / allowances_[member.atom];
}

/// Solves the exact Lasso on the members. Returns whether that is certified, and the previous
/// code's objective was within the tolerance of it.
bool WindowLasso::solve() {
  constexpr LassoCertificate kCertificate = {kDoubleCriterion};
  if (members_.empty()) return true;
  auto owned_design = std::make_unique<WindowDesign>(job_.filters, members_, target_);
  const WindowDesign& design = *owned_design;
  Problem<double> problem(std::move(owned_design), Precision::of<double>());
  problem.set_signal({target_.data(), nullptr, job_.recordings.scale(signal_)});
  const Alphas given(job_.options);
  std::vector<double> alphas;
  Solution code;
  for (Atom j = 0; j < length(members_); ++j) {
    alphas.push_back(given[members_[j].atom]);
    const double value = std::exchange(members_[j].value, 0);
    if (value == 0 || design.gain(j) == 0) continue;
    code.atoms.push_back(j);
    code.values.push_back(value / design.gain(j));
  }
  Penalty<double> penalty(job_.options.positive, job_.options.l2);
  penalty.set(problem, 1, alphas);
  const auto solves = [&](auto lasso) {
    lasso.start(problem, penalty);
    lasso.active().adopt(code);
    Budget budget;
    const bool is_solved =
        lasso.descend(budget) == Stop::Finished && kCertificate.holds(problem, lasso.evidence());
    lasso.active().write(code);
    return is_solved;
  };
  const auto compute_objective = [&] {
    double objective = problem.squared_error(code.atoms, code.values.data()) / 2;
    for (Index i = 0; i < length(code.atoms); ++i) {
      const double size = std::abs(code.values[i]);
      objective +=
          size * (penalty.weights()[code.atoms[i]] + penalty.ridge(code.atoms[i]) * size / 2);
    }
    return objective;
  };
  const double previous = is_limited_by_rounding_ ? compute_objective() : 0;
  const bool is_certified =
      solves(GramLasso<double>(Stopping::once(kCertificate))) || solves(CarefulLasso());
  for (Index i = 0; i < length(code.atoms); ++i)
    members_[code.atoms[i]].value = code.values[i] * design.gain(code.atoms[i]);
  if (!is_certified || !is_limited_by_rounding_) return false;
  return kDoubleCriterion.accepts_gap<double>({previous - compute_objective(), previous}) ||
         problem.precision().is_only_rounding(previous, problem.squared_norm(),
                                              problem.n_features());
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
