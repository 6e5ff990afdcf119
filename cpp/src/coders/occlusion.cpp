#include "coders/occlusion.hpp"

#include <numeric>

#include "batch/batch.hpp"
#include "linalg/ridge.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// The two products that every iteration needs.
struct Operators {
  PackedRows<float> synthesis;
  PackedRows<float> ridge;
};

/// min ‖c‖₁ + ‖e‖₁ with cD + e = x, by ADMM in Douglas and Rachford's form. The identity block e is
/// never stored as atoms. These codes have hundreds of non-zeros, so products over a block of
/// signals beat an active set; the price is a tolerance, for which float is enough.
template <class T>
class OcclusionWorker final : public Worker<T> {
 public:
  OcclusionWorker(const Job<T>& job, const BasisPursuit& options, const Operators& operators)
      : job_(job),
        options_(options),
        operators_(operators),
        n_atoms_(job.atoms.n_atoms()),
        n_features_(job.atoms.n_features()),
        given_(job.block_size(), n_features_),
        signals_(job.block_size(), n_features_),
        code_state_(job.block_size(), n_atoms_),
        error_state_(job.block_size(), n_features_),
        codes_(job.block_size(), n_atoms_),
        scales_(job.block_size()),
        thresholds_(job.block_size()),
        row_(n_atoms_ + n_features_) {}

  void code(Index begin, Index end, BlockCodes<T>& out) override {
    begin_ = begin;
    start(end - begin);
    const Index limit = options_.max_iter.value_or(kMaxIterations);
    for (Index iteration = 0; iteration < limit && !open_.empty(); ++iteration) {
      checkpoint();
      iterate();
    }

    // The error takes up whatever the code leaves, so the fit is exact at any tolerance.
    for (Index i = 0; i < end - begin; ++i) {
      shrink_code(i, codes_[0], [](Vec<float> shrunk, Vec<float>) { return shrunk; });
      for (Index j = 0; j < n_atoms_; ++j) {
        row_[j] = codes_[0][j] * scales_[i];
        if (row_[j] != 0)
          add_scaled(given_[i], -T{codes_[0][j]}, job_.atoms.given()[j], n_features_);
      }
      for (Index f = 0; f < n_features_; ++f) row_[n_atoms_ + f] = given_[i][f] * scales_[i];
      const Status unfinished = options_.max_iter ? Status::IterationLimit : Status::Unverified;
      out.append_dense(row_.data(), n_atoms_ + n_features_,
                       std::ranges::binary_search(open_, i) ? unfinished : Status::Approximate);
    }
  }

 private:
  static constexpr Index kMaxIterations = 20000;
  static constexpr double kTolerance = 0.01;
  static constexpr float kRelaxation = 1.7F;
  /// The soft threshold, over the signal's root-mean-square value.
  static constexpr float kThreshold = 0.3F;

  void start(Index count) {
    code_state_.clear();
    error_state_.clear();
    open_.resize(count);
    std::iota(open_.begin(), open_.end(), 0);
    for (Index i = 0; i < count; ++i) {
      read_signal(job_.signals, begin_ + i, given_[i]);
      scales_[i] = rescale(given_[i], n_features_);
      std::copy_n(given_[i], n_features_, signals_[i]);
      thresholds_[i] = kThreshold * std::sqrt(squared_norm(signals_[i], n_features_) /
                                              static_cast<float>(n_features_));
    }
  }

  /// With z the shrunk state: project 2z − state onto the exact fits, and move by its gap from z.
  void iterate() {
    const Index count = length(open_);
    const auto reflected = [](Vec<float> shrunk, Vec<float> state) { return 2 * shrunk - state; };
    for (Index k = 0; k < count; ++k) shrink_code(open_[k], codes_[k], reflected);
    operators_.synthesis.multiply(codes_, count, fits_, scratch_);
    for (Index k = 0; k < count; ++k) {
      const Index i = open_[k];
      for_each_vector<float>(n_features_, [&](Index at) {
        const Vec<float> state = load(error_state_[i] + at);
        store(fits_[k] + at,
              load(signals_[i] + at) - load(fits_[k] + at) - reflected(shrink(state, i), state));
      });
    }
    operators_.ridge.multiply(fits_, count, corrections_, scratch_);
    for (Index k = 0; k < count; ++k) add_scaled(codes_[k], 1.0F, corrections_[k], n_atoms_);
    operators_.synthesis.multiply(codes_, count, fits_, scratch_);

    Index n_open = 0;
    for (Index k = 0; k < count; ++k) {
      const Index i = open_[k];
      Vec<float> gap = {};
      Vec<float> size = {};
      const auto move = [&](float* state, Vec<float> shrunk, Vec<float> projected) {
        gap += magnitude(projected - shrunk);
        size += magnitude(shrunk);
        store(state, load(state) + kRelaxation * (projected - shrunk));
      };
      shrink_code(i, corrections_[k], [](Vec<float> shrunk, Vec<float>) { return shrunk; });
      for_each_vector<float>(n_atoms_, [&](Index at) {
        move(code_state_[i] + at, load(corrections_[k] + at), load(codes_[k] + at));
      });
      for_each_vector<float>(n_features_, [&](Index at) {
        move(error_state_[i] + at, shrink(load(error_state_[i] + at), i),
             load(signals_[i] + at) - load(fits_[k] + at));
      });
      if (lane_sum(gap) > options_.tol.value_or(kTolerance) * lane_sum(size)) open_[n_open++] = i;
    }
    open_.resize(n_open);
  }

  [[nodiscard]] Vec<float> shrink(Vec<float> state, Index i) const {
    return state - smaller(larger(state, splat(-thresholds_[i])), splat(thresholds_[i]));
  }

  /// Writes `combine(z, state)`, where z is the shrunk state, and zero at an excluded atom.
  template <class Combine>
  void shrink_code(Index i, float* out, Combine combine) const {
    const float* state = code_state_[i];
    for_each_vector<float>(n_atoms_, [&](Index at) {
      store(out + at, combine(shrink(load(state + at), i), load(state + at)));
    });
    if (const Atom atom = job_.excluded(begin_ + i); atom >= 0)
      out[atom] = combine(Vec<float>{}, splat(state[atom]))[0];
  }

  const Job<T>& job_;
  const BasisPursuit& options_;
  const Operators& operators_;
  Index n_atoms_;
  Index n_features_;
  Index begin_ = 0;
  // One row for each signal.
  Matrix<T> given_;
  Matrix<float> signals_;
  Matrix<float> code_state_;
  Matrix<float> error_state_;
  // One row for each signal that is still open.
  Matrix<float> codes_;
  Matrix<float> fits_;
  Matrix<float> corrections_;
  std::vector<Index> open_;
  std::vector<T> scales_;
  std::vector<float> thresholds_;
  Array<T> row_;
  Array<float> scratch_;
};

}  // namespace

template <class T>
std::optional<Codes<T>> code_by_admm(const Job<T>& job, const BasisPursuit& options) {
  const Matrix<T>& atoms = job.atoms.given();
  const auto ridge = ridge_operator(converted<double>(atoms), 1);
  if (!ridge) return std::nullopt;
  const Operators operators{PackedRows<float>(transposed(converted<float>(atoms))),
                            PackedRows<float>(converted<float>(*ridge))};
  return code_in_blocks<T>(
      job, [&] { return std::make_unique<OcclusionWorker<T>>(job, options, operators); });
}

template std::optional<Codes<float>> code_by_admm(const Job<float>&, const BasisPursuit&);
template std::optional<Codes<double>> code_by_admm(const Job<double>&, const BasisPursuit&);

}  // namespace sparsecode::SPARSECODE_LEVEL
