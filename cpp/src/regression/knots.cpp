#include "regression/paths.hpp"
#include "solvers/lasso/careful_homotopy.hpp"
#include "solvers/optimality/criterion.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

constexpr Index kStepsBetweenCorrections = 64;

/// A walk along the path on one kind of active set, which records its knots.
template <class Active>
class Trace {
 public:
  Trace(PathProblem& path, Problem<double>& problem) : path_(path) {
    path.rows().clear();
    penalty_.set(problem, 0);
    active.start(problem, penalty_);
  }

  /// False once it must be going in circles.
  bool takes_step() {
    checkpoint();
    return ++n_steps <= active.step_limit() + active.problem().n_atoms();
  }

  /// At a tie several atoms change at one knot, which is recorded once.
  void record(double alpha, Status status) {
    if (!alphas.empty() && !(alpha < alphas.back() * (1 - 1e-12))) return;
    Solution code;
    active.write(code);
    const double noise = active.problem().noise(active.code_norm());
    std::ranges::replace_if(code.values, [noise](double v) { return std::abs(v) <= noise; }, 0);
    alphas.push_back(alpha);
    path_.record(std::move(code), status);
  }

  Active active;
  Index n_steps = 0;
  std::vector<double> alphas;

 private:
  PathProblem& path_;
  Penalty<double> penalty_;
};

/// Small correlations prove nothing of an atom near the span of the active ones. So either the fit
/// is exact, or no atom is left and the error moves the fit little.
bool is_least_squares(const GramActiveSet<double>& active, double error) {
  const Problem<double>& problem = active.problem();
  Array<double> residual(problem.n_features());
  problem.residual(active.atoms(), active.values(), residual.data());
  const double squared_error = squared_norm(residual.data(), problem.n_features());
  const double negligible = problem.negligible(active.code_norm());
  const Index n_unusable =
      std::count(problem.inverse_norms(), problem.inverse_norms() + problem.n_atoms(), 0);
  return squared_error <= negligible * negligible ||
         (active.size() == problem.n_atoms() - n_unusable &&
          kDoubleCriterion.accepts_gap(bound_gap_by_curvature(
              error * error * active.factor().inverse_trace(), squared_error)));
}

/// None if any knot cannot be proved optimal.
std::optional<Path> trace_on_gram(PathProblem& path, bool drops) {
  const Problem<double>& problem = path.fast();
  Trace<GramActiveSet<double>> trace(path, path.fast());
  Homotopy<double> homotopy;
  homotopy.start(trace.active, Homotopy<double>::Slopes::AsGiven, drops);
  double longest_atom = 0;
  for (Atom j = 0; j < problem.n_atoms(); ++j) {
    if (problem.can_use(j)) longest_atom = std::max(longest_atom, 1 / problem.inverse_norms()[j]);
  }
  while (trace.takes_step()) {
    const Knot knot = homotopy.advance();
    if (knot == Knot::End || trace.n_steps % kStepsBetweenCorrections == 0) homotopy.correct();
    const double error = homotopy.error();
    if (!kDoubleCriterion.accepts_residual(error, problem.norm())) break;
    if (knot == Knot::End) {
      if (!is_least_squares(trace.active, error)) break;
      trace.record(0, Status::Solved);
      return Path{trace.alphas, path.codes()};
    }
    const double least_weight = homotopy.bound() / problem.signal().scale / longest_atom;
    if (!kDoubleCriterion.accepts_gap(bound_gap_by_weight(error, least_weight)) || !homotopy.turn())
      break;
    trace.record(homotopy.bound(), Status::Solved);
  }
  return std::nullopt;
}

Path trace_carefully(PathProblem& path, bool drops) {
  Trace<CarefulActiveSet> trace(path, path.careful());
  CarefulHomotopy homotopy;
  homotopy.start(trace.active, drops);
  for (Knot knot = Knot::Joins; knot != Knot::End;) {
    if (!trace.takes_step()) {
      reject("the exact path cannot be followed past alpha = ", trace.alphas.back(),
             ", where too many columns of X tie; pass a grid of alphas");
    }
    knot = homotopy.advance();
    const Status status = homotopy.is_on_path() ? Status::Solved : Status::Unverified;
    if (knot != Knot::End) homotopy.turn();
    trace.record(homotopy.bound(), status);
  }
  path.rows().n_careful = length(trace.alphas);
  return {trace.alphas, path.codes()};
}

}  // namespace

Path follow_path(PathProblem& path, PathKind kind) {
  const bool drops = kind == PathKind::Lasso;
  std::optional<Path> fast = trace_on_gram(path, drops);
  return fast ? *std::move(fast) : trace_carefully(path, drops);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
