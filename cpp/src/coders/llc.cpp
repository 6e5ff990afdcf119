// Locality-constrained linear coding, over the nearest atoms and over all.
#include "batch/distance_worker.hpp"
#include "coders/definition.hpp"
#include "linalg/inverse_cholesky.hpp"
#include "solvers/linear/affine_fit.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// LLC minimises cᵀAc with Σc = 1, so c ∝ A⁻¹·1. A's condition number is at most 1/reg.
template <class T>
class LlcRule {
 public:
  LlcRule(const Atoms<T>& atoms, const Llc& options)
      : reg_(options.reg),
        count_(std::min(options.n_neighbors, atoms.n_atoms())),
        differences_(count_, atoms.n_features()),
        column_(count_ + 1) {}

  void code(auto& block, Index row, BlockCodes<T>& out) {
    const Support neighbors = block.nearest(row);
    const Index size = differences_.cols();
    double trace = 0;
    for (Index i = 0; i < length(neighbors); ++i) {
      block.difference(row, neighbors[i], differences_[i]);
      trace += squared_norm(differences_[i], size);
    }
    // Where every neighbour equals the signal, any weights do, and equal ones are the limit.
    const double inverse_trace = trace > std::numeric_limits<double>::min() ? 1 / trace : 0;
    const double ridge = inverse_trace > 0 ? reg_ : 1;

    factor_.clear();
    double* column = column_.data();
    for (Index k = 0; k < length(neighbors); ++k) {
      if (k > 64) checkpoint();
      dot_rows(k + 1, rows_of(differences_), differences_[k], size, column);
      scale(column, inverse_trace, k + 1);
      const double diagonal = column[k] + ridge;
      std::fill(column + k, column + padded<double>(k), 0.0);
      factor_.append(column, diagonal - factor_.solve(column, column));
    }

    clear_padding(column, length(neighbors));
    std::fill_n(column, neighbors.size(), 1.0);
    const double sum = factor_.solve(column, column);
    out.append(neighbors, [&](Index i) { return column[i] / sum; }, Status::Solved);
  }

 private:
  double reg_;
  Index count_;
  Matrix<double> differences_;
  Array<double> column_;
  InverseCholesky<double> factor_;
};

/// The same under a regulariser that is too small to bound the condition number.
template <class T>
class CarefulLlcRule {
 public:
  CarefulLlcRule(const Atoms<T>& atoms, const Llc& options)
      : reg_(options.reg),
        count_(std::min(options.n_neighbors, atoms.n_atoms())),
        n_features_(atoms.n_features()),
        fit_(count_, n_features_, Precision::of<T>()) {}

  void code(auto& block, Index row, BlockCodes<T>& out) {
    const Support neighbors = block.nearest(row);
    double trace = 0;
    for (Index i = 0; i < length(neighbors); ++i) {
      block.difference(row, neighbors[i], fit_.difference(i));
      trace += squared_norm(fit_.difference(i), n_features_);
    }
    for (Index i = 0; i < length(neighbors); ++i) fit_.penalty(i) = std::sqrt(reg_ * trace);
    const Status status = fit_.solve(length(neighbors));
    out.append(neighbors, [&](Index i) { return fit_.value(i); }, status);
  }

 private:
  double reg_;
  Index count_;
  Index n_features_;
  AffineFit fit_;
};

template <class T>
class ExactLlcRule {
 public:
  ExactLlcRule(const Atoms<T>& atoms, const ExactLlc& options)
      : options_(options),
        n_atoms_(atoms.n_atoms()),
        n_features_(atoms.n_features()),
        fit_(n_atoms_, n_features_, Precision::of<T>()),
        distances_(n_atoms_),
        row_(n_atoms_) {}

  void code(auto& block, Index row, BlockCodes<T>& out) {
    for (Atom j = 0; j < n_atoms_; ++j) {
      block.difference(row, j, fit_.difference(j));
      distances_[j] = std::sqrt(squared_norm(fit_.difference(j), n_features_));
    }
    const double unit = 1 / block.difference_scale(row);
    const double farthest = max_magnitude(distances_.data(), n_atoms_);
    for (Index j = 0; j < n_atoms_; ++j) {
      const double weight = std::exp((distances_[j] - farthest) * unit / options_.sigma);
      fit_.penalty(j) =
          std::min(std::sqrt(options_.alpha) * weight / unit, std::sqrt(kHuge<double>));
    }
    const Status status = fit_.solve(n_atoms_);
    for (Index j = 0; j < n_atoms_; ++j) row_[j] = static_cast<T>(fit_.value(j));
    out.append_dense(row_.data(), n_atoms_, status);
  }

 private:
  const ExactLlc& options_;
  Index n_atoms_;
  Index n_features_;
  AffineFit fit_;
  Array<double> distances_;
  Array<T> row_;
};

}  // namespace

template <>
struct Definition<Llc> {
  static constexpr Abilities kAbilities = {.leaves_out_an_atom = true};
  using Certificate = ClosedForm;

  static void check(const Llc& options, const Request& /*request*/) {
    require_at_least("n_neighbors", options.n_neighbors, 1);
    require_non_negative("reg", options.reg);
  }

  static Objective objective(const Llc& options) {
    return {[reg = options.reg](const CodeView& code) {
      const double trace =
          code.sum([&](Atom atom, double) { return std::pow(code.distance(atom), 2); });
      return reg / 2 * trace * code.sum_of_powers(2);
    }};
  }

  template <class T>
  static Codes<T> code(const Job<T>& job, const Llc& options) {
    constexpr double kLeastPlainReg = 1e-7;
    return options.reg >= kLeastPlainReg
               ? code_by_distance<LlcRule<T>>(job, options, options.n_neighbors)
               : code_by_distance<CarefulLlcRule<T>>(job, options, options.n_neighbors);
  }
};

template <>
struct Definition<ExactLlc> {
  static constexpr Abilities kAbilities = {};
  using Certificate = ClosedForm;

  static void check(const ExactLlc& options, const Request& /*request*/) {
    require_non_negative("alpha", options.alpha);
    require_positive("sigma", options.sigma);
  }

  static Objective objective(const ExactLlc& options) {
    return {[options](const CodeView& code) {
      double farthest = 0;
      for (Atom j = 0; j < code.n_atoms; ++j) farthest = std::max(farthest, code.distance(j));
      const auto term = [&](Atom atom, double size) {
        return std::pow(size * std::exp((code.distance(atom) - farthest) / options.sigma), 2);
      };
      return options.alpha / 2 * code.sum(term);
    }};
  }

  template <class T>
  static Codes<T> code(const Job<T>& job, const ExactLlc& options) {
    return code_by_distance<ExactLlcRule<T>>(job, options);
  }
};

template const CoderEntry<Llc>& coder_entry();
template const CoderEntry<ExactLlc>& coder_entry();

}  // namespace sparsecode::SPARSECODE_LEVEL
