#include "batch/routes.hpp"
#include "coders/definition.hpp"
#include "solvers/lasso/least_angle.hpp"
#include "solvers/pursuit/careful_pursuit.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// With no drops, near twins stay side by side, and their coefficients can outgrow the precision.
/// The path's end is least squares, which a pursuit reaches by unlike atoms.
class PathEnd {
 public:
  using Scalar = double;
  /// If the end takes too many atoms, the code so far stays.
  static constexpr bool kResumes = true;

  explicit PathEnd(const Lars& options)
      : n_nonzero_(std::min(options.n_nonzero, Goal::kUnlimited - 1)),
        pursuit_(Goal(n_nonzero_ + 1, std::nullopt, 1)) {}

  Stop solve(Problem<double>& problem, Solution& code) {
    Solution end;
    pursuit_.solve(problem, end);
    if (length(end.atoms) > n_nonzero_) return Stop::Stuck;
    code = std::move(end);
    return Stop::Finished;
  }

  [[nodiscard]] MeasuredFit evidence() const { return pursuit_.evidence(); }

 private:
  Index n_nonzero_;
  CarefulPursuit pursuit_;
};

}  // namespace

template <>
struct Definition<Lars> {
  static constexpr Abilities kAbilities = kAnyDesign;

  /// The active atoms' correlations are equal in size, and no other is larger.
  struct Certificate {
    /// Steps keep that so, but rounding in the correlations moves the code by up to noise·‖G⁻¹‖.
    template <class T>
    static bool holds(const Problem<T>& problem, const GramActiveSet<T>& active) {
      const T code_norm = active.code_norm();
      return problem.noise(code_norm) * active.factor().inverse_trace() <=
             std::cbrt(kEpsilon<T>) * code_norm;
    }

    static bool holds(const Problem<double>& /*problem*/, CarefulHomotopy& path) {
      return path.is_on_path();
    }

    /// At the end, all are zero.
    static bool holds(const Problem<double>& problem, const MeasuredFit& fit) {
      return fit.is_final(problem);
    }
  };

  static void check(const Lars& options, const Request& /*request*/) {
    require_at_least("n_nonzero", options.n_nonzero, 1);
  }

  static Objective objective(const Lars& /*options*/) { return {}; }

  template <class T>
  static Codes<T> code(const Job<T>& job, const Lars& options) {
    return code_by_routes<OnGram<GramLeastAngle<T>>, OnAtoms<CarefulLeastAngle>, OnAtoms<PathEnd>>(
        job, options, Certificate{});
  }
};

template const CoderEntry<Lars>& coder_entry();

}  // namespace sparsecode::SPARSECODE_LEVEL
