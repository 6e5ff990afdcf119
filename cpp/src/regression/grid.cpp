#include "regression/paths.hpp"
#include "solvers/lasso/careful_lasso.hpp"
#include "solvers/lasso/dual_newton.hpp"
#include "solvers/lasso/gram_lasso.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

constexpr LassoCertificate kCertificate = {kDoubleCriterion};

/// An exact Lasso that keeps its factor and its working set from one penalty to the next.
template <class Lasso>
class WarmLasso {
 public:
  WarmLasso(Problem<double>& problem, const Grid& grid, Lasso lasso)
      : problem_(problem), grid_(grid), lasso_(std::move(lasso)) {}

  /// If the last solve was not this one's, or had a ridge, it starts afresh from `code`.
  Status solve(double alpha, double l2, Solution& code) {
    const bool goes_on = is_current_ && l2 == 0;
    if (!goes_on) penalty_ = Penalty<double>(grid_.positive, l2);
    penalty_.set(problem_, alpha, grid_.weights);
    if (goes_on) {
      lasso_.reweigh();
    } else {
      lasso_.start(problem_, penalty_);
      lasso_.active().adopt(code);
    }
    Budget budget;
    const bool is_solved =
        lasso_.descend(budget) == Stop::Finished && kCertificate.holds(problem_, lasso_.evidence());
    lasso_.active().write(code);
    is_current_ = is_solved && l2 == 0 && alpha > 0;
    return is_solved ? Status::Solved : Status::Unverified;
  }

  void forget() { is_current_ = false; }

 private:
  Problem<double>& problem_;
  const Grid& grid_;
  Penalty<double> penalty_;
  Lasso lasso_;
  bool is_current_ = false;
};

}  // namespace

Codes<double> solve_grid(PathProblem& path, const Grid& grid) {
  const auto& [alphas, l2s, weights, positive, start] = grid;
  GramLasso<double> screened(Stopping::once(kCertificate));
  screened.active().use_screen();
  WarmLasso fast(path.fast(), grid, std::move(screened));
  WarmLasso careful(path.careful(), grid, CarefulLasso());
  DualNewton newton;
  Solution code = start;
  for (Index i = 0; i < length(alphas); ++i) {
    checkpoint();
    Status status = path.fast().norm() > 0 ? Status::Unverified : Status::Solved;
    if (status != Status::Solved && l2s[i] > 0) {
      Penalty<double> penalty(positive, l2s[i]);
      penalty.set(path.fast(), alphas[i], weights);
      Solution attempt = code;
      if (newton.solve_next(path.fast(), penalty, attempt)) {
        code = std::move(attempt);
        status = Status::Solved;
        fast.forget();
      }
    }
    if (status != Status::Solved) status = fast.solve(alphas[i], l2s[i], code);
    if (status == Status::Solved) {
      careful.forget();
    } else {
      status = careful.solve(alphas[i], l2s[i], code);
      ++path.rows().n_careful;
    }
    path.record(code, status);
  }
  return path.codes();
}

}  // namespace sparsecode::SPARSECODE_LEVEL
