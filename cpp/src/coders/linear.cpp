// The coders that are one product: the soft threshold, and ridge regression.
#include "batch/routes.hpp"
#include "coders/definition.hpp"
#include "linalg/pivoted_ridge.hpp"
#include "linalg/ridge.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// Codes by the soft threshold of factor·(x·filter).
template <class T, class Scalar>
class ThresholdWorker final : public Worker<T> {
 public:
  ThresholdWorker(const Job<T>& job, const UnitAtoms<Scalar>& filters, double factor, double alpha)
      : filters_(filters),
        factor_(factor),
        alpha_(alpha),
        block_(job, filters),
        row_(filters.n_atoms()) {}

  void code(Index begin, Index end, BlockCodes<T>& out) override {
    block_.fetch(begin, end);
    const double* norms = filters_.norms();
    const double alpha = alpha_;
    const Index size = padded<Scalar>(filters_.n_atoms());
    T* row = row_.data();
    for (const Signal<Scalar>& signal : block_.signals()) {
      const double factor = factor_ * signal.scale;
#pragma omp simd
      for (Index j = 0; j < size; ++j) {
        const double product = signal.correlations[j] * norms[j] * factor;
        row[j] = static_cast<T>(product - smaller(larger(product, -alpha), alpha));
      }
      out.append_dense(row, filters_.n_atoms());
    }
  }

 private:
  const UnitAtoms<Scalar>& filters_;
  double factor_;
  double alpha_;
  SignalBlock<T, Scalar> block_;
  Array<T> row_;
};

template <class T, class Scalar>
Codes<T> threshold(const Job<T>& job, const UnitAtoms<Scalar>& filters, double factor,
                   double alpha) {
  return code_in_blocks<T>(job, [&] {
    return std::make_unique<ThresholdWorker<T, Scalar>>(job, filters, factor, alpha);
  });
}

/// Whether a product with the ridge operator in T leaves every signal's objective near its least.
template <class T>
bool is_precise_enough(const Matrix<double>& atoms, const Matrix<double>& filters, double l2) {
  double trace = 0;
  double amplification = 0;
  for (Index j = 0; j < atoms.rows(); ++j) {
    const double squared_length = squared_norm(atoms[j], atoms.cols());
    trace += squared_length;
    amplification += (squared_length + l2) * squared_norm(filters[j], atoms.cols());
  }
  // Both are shares of ‖x‖².
  const double excess = std::pow(product_rounding<T>(atoms.cols()), 2) * amplification;
  const double least_objective = l2 > 0 ? l2 / (l2 + trace) : 0;
  const Precision precision = Precision::of<T>();
  return excess <= precision.tolerance.objective * least_objective ||
         precision.is_exact_fit(100 * excess, 1);
}

/// Ridge regression over ill-conditioned atoms, which were divided by `size`.
class CarefulRidge {
 public:
  using Scalar = double;

  struct Settings {
    const PivotedRidge& ridge;
    double size;
  };

  explicit CarefulRidge(const Settings& settings) : settings_(settings) {}

  Stop solve(Problem<double>& problem, Solution& code) {
    checkpoint();
    values_.reserve(problem.n_atoms());
    is_proved_ = settings_.ridge.solve(problem.signal().values, values_.data());
    for (Atom j = 0; j < problem.n_atoms(); ++j) {
      if (!problem.can_use(j)) continue;
      code.atoms.push_back(j);
      code.values.push_back(values_[j] / (problem.inverse_norms()[j] * settings_.size));
    }
    return Stop::Finished;
  }

  [[nodiscard]] bool evidence() const { return is_proved_; }

 private:
  const Settings& settings_;
  Array<double> values_;
  bool is_proved_ = false;
};

}  // namespace

template <>
struct Definition<Threshold> {
  static constexpr Abilities kAbilities = {};
  using Certificate = ClosedForm;

  static void check(const Threshold& options, const Request& /*request*/) {
    require_non_negative("alpha", options.alpha);
  }

  /// Over orthonormal atoms, the threshold is the Lasso.
  static Objective objective(const Threshold& options) {
    const auto penalty = [alpha = options.alpha](const CodeView& code) {
      return code.sum([alpha](Atom, double size) { return size * alpha; });
    };
    return {.penalty = penalty, .strength = {"alpha", options.alpha}};
  }

  template <class T>
  static Codes<T> code(const Job<T>& job, const Threshold& options) {
    return threshold(job, job.atoms.template unit<T>(), 1, options.alpha);
  }
};

template <>
struct Definition<Ridge> {
  static constexpr Abilities kAbilities = {};

  /// Well-conditioned atoms are judged once for all signals, by is_precise_enough(). Over others, a
  /// code is optimal if the factorisation's rank is clear, or makes no difference to this signal.
  struct Certificate {
    static bool holds(const Problem<double>& /*problem*/, bool is_proved) { return is_proved; }
  };

  static void check(const Ridge& options, const Request& /*request*/) {
    require_non_negative("l2", options.l2);
  }

  static Objective objective(const Ridge& options) {
    return {[l2 = options.l2](const CodeView& code) { return l2 / 2 * code.sum_of_powers(2); }};
  }

  template <class T>
  static Codes<T> code(const Job<T>& job, const Ridge& options) {
    const ScaledRows atoms(job.atoms.given(), std::sqrt(options.l2));
    const auto& [scaled, size] = atoms;
    const double l2 = atoms.scaled(options.l2);
    if (const auto filters = ridge_operator(scaled, l2)) {
      return is_precise_enough<T>(scaled, *filters, l2)
                 ? threshold(job, UnitAtoms<T>(*filters), 1 / size, 0)
                 : threshold(job, UnitAtoms<double>(*filters), 1 / size, 0);
    }
    const PivotedRidge ridge(scaled, scaled.rows(), l2, Precision::of<T>());
    Codes<T> codes = code_by_routes<OnAtoms<CarefulRidge>>(job, CarefulRidge::Settings{ridge, size},
                                                           Certificate{});
    codes.n_careful = codes.n_samples();
    return codes;
  }
};

template const CoderEntry<Threshold>& coder_entry();
template const CoderEntry<Ridge>& coder_entry();

}  // namespace sparsecode::SPARSECODE_LEVEL
