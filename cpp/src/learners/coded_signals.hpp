#pragma once

#include "coders/coders.hpp"
#include "learners/traits.hpp"
#include "linalg/sparse_rows.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The signals that a learner reads, and which of their values are known.
template <class T>
struct Data {
  const MatrixView<T>& signals;
  const MatrixView<bool>& observed;
  /// The rows to read, in order. Empty means all.
  std::span<const Index> chosen = {};

  [[nodiscard]] Index size() const { return chosen.empty() ? signals.rows() : length(chosen); }

  [[nodiscard]] Index row(Index i) const { return chosen.empty() ? i : chosen[i]; }

  /// A mask is as large as dense signals anyway.
  [[nodiscard]] bool is_sparse() const { return signals.is_sparse() && !observed.has_data(); }
  [[nodiscard]] SparseRow<T> nonzeros(Index i) const { return read_nonzeros(signals, row(i)); }

  /// Returns how many signals to hold in memory at a time.
  [[nodiscard]] Index choose_chunk_size() const {
    constexpr Index kChunkBytes = 8 << 20;
    constexpr Index kMinRows = 256;
    constexpr Index kMaxRows = 16384;
    if (is_sparse()) return kMaxRows;
    return std::clamp<Index>(kChunkBytes / (signals.cols() * sizeof(T)), kMinRows, kMaxRows);
  }

  /// Reads and checks one signal, with zero for what is missing. `mask` gets 1 or 0.
  void read(Index i, T* out, T* mask) const {
    check_cancellation_at_row(i, signals.cols());
    const auto known = observed.has_data() ? std::make_unique<bool[]>(signals.cols()) : nullptr;
    read_signal(signals, observed, row(i), out, known.get());
    if (known && mask != nullptr) std::copy_n(known.get(), signals.cols(), mask);
  }
};

enum class Keep : std::uint8_t { Signals, Residuals };

/// How one pass over the data is coded.
template <class T>
struct Pass {
  const Data<T>& data;
  const Atoms<T>& atoms;
  /// Whether to collect atoms that could replace useless ones.
  bool wants_candidates = true;
  /// Whether only an unused atom counts as useless, so that mostly none need be collected.
  bool replaces_only_unused = false;
  /// If there is one, it stands in for the coder. It gets the first row of the job's signals.
  std::function<Codes<T>(const Job<T>&, Index begin)> shortcut = nullptr;
};

/// A range of signals in memory, with their codes both by signal and by atom.
template <class T>
class CodedSignals {
 public:
  /// Reads and codes the range, and adds its objective, counts and worst signals to `sums`.
  /// `keep` says what rows() then holds.
  void code(const Pass<T>& pass, Index begin, Index end, const LearnerTraits& traits, Sums& sums,
            Team& team, Keep keep = Keep::Signals);

  /// Brings rows of this norm to about 1, where squares neither overflow nor vanish.
  void rescale(double norm, Team& team);
  /// What that multiplied them by. The coefficients stay as they were.
  [[nodiscard]] T row_factor() const { return row_factor_; }

  [[nodiscard]] Index n_features() const { return n_features_; }
  /// Sparse signals stay as they are, and have no residuals.
  [[nodiscard]] bool is_sparse() const { return !nonzeros_.empty(); }
  [[nodiscard]] const SparseRow<T>& nonzeros(Index i) const { return nonzeros_[i]; }
  [[nodiscard]] Matrix<T>& rows() { return rows_; }
  [[nodiscard]] bool is_masked() const { return mask_.rows() > 0; }
  /// 1 where observed.
  [[nodiscard]] const Matrix<T>& mask() const { return mask_; }
  [[nodiscard]] const Codes<T>& codes() const { return codes_; }
  [[nodiscard]] std::span<const Index> users(Index atom) const {
    return {users_.data() + starts_[atom], users_.data() + starts_[atom + 1]};
  }
  [[nodiscard]] const T* coefficients(Index atom) const {
    return coefficients_.data() + starts_[atom];
  }

  /// Returns ½‖r‖² plus the penalty of signal `i`. The rows must have been kept as signals.
  [[nodiscard]] double compute_objective(const Matrix<T>& atoms, const Objective& objective,
                                         Index i) const {
    const double penalty = objective.penalty ? penalty_of(atoms, objective, i, i + 1) : 0;
    return squared_errors_[i] / 2 + penalty;
  }

  /// Each atom's sum of squared coefficients.
  [[nodiscard]] std::vector<double> usage(const LearnerTraits& traits) const;
  /// What each signal counts for in a sum.
  [[nodiscard]] std::vector<double> weights(const LearnerTraits& traits) const;

 private:
  void read(const Data<T>& data, Index begin, Index count, Team& team);
  [[nodiscard]] MatrixView<T> view(Index count) const;
  const T* dense(Index i, ScatteredRow<T>& room) const {
    return is_sparse() ? room.assign(nonzeros_[i], n_features_) : rows_[i];
  }
  void residual(const Matrix<T>& atoms, Index i, const T* signal, T* out) const;
  void measure_dense(const Matrix<T>& atoms, Index first, Index last, bool keep_residuals);
  void measure_sparse(const Atoms<T>& atoms, Index first, Index last);
  double measure(const Atoms<T>& atoms, const Objective& objective, bool keep_residuals,
                 Team& team);
  double penalty_of(const Matrix<T>& atoms, const Objective& objective, Index first,
                    Index last) const;
  void collect_worst(const Matrix<T>& atoms, double floor, bool has_residuals, bool is_euclidean,
                     Sums& sums) const;
  void propose_atom(const Matrix<T>& atoms, Index i, T* residual) const;
  void sort_by_atom();

  Index n_features_ = 0;
  std::vector<SparseRow<T>> nonzeros_;
  Matrix<T> rows_;
  T row_factor_ = 1;
  Matrix<T> mask_;
  Codes<T> codes_;
  std::vector<double> squared_norms_;
  std::vector<double> squared_errors_;
  std::vector<Index> starts_;
  std::vector<Index> users_;
  std::vector<T> coefficients_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
