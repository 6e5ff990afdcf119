#pragma once

#include "batch/routes.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// For a few atoms, where one signal's overhead would be most of its time. A `Kernel`, such as
/// LassoInLanes, takes a whole block with its signals side by side. Those that it cannot certify,
/// any that are not finite among them, go down the routes.
template <class Task, class Kernel, class... Routes>
class LanesWorker final : public Worker<typename Task::Given> {
 public:
  using T = typename Task::Given;

  LanesWorker(const Task& task, const Kernel& kernel)
      : job_(task.job),
        kernel_(kernel),
        atoms_(task.job.atoms.template unit<double>()),
        n_atoms_(atoms_.n_atoms()),
        n_features_(atoms_.n_features()),
        given_(job_.is_sparse() ? 0 : job_.block_size() * n_features_),
        widened_(is_short() ? n_features_ : 1, is_short() ? job_.block_size() : n_features_),
        products_(n_atoms_),
        squared_norms_(padded<float>(job_.block_size())),
        correlations_(n_atoms_, squared_norms_.size()),
        codes_(n_atoms_, squared_norms_.size()),
        rows_(job_.block_size() * n_atoms_),
        routes_(task) {}

  void code(Index begin, Index end, BlockCodes<T>& out) override {
    const Index count = end - begin;
    if (job_.is_sparse()) {
      correlate_sparse(begin, count);
    } else {
      const T* signals = job_.signals.rows_from(begin, count, given_.data());
      is_short() ? correlate_by_feature(signals, count) : correlate_by_signal(signals, count);
    }
    const std::uint64_t refused =
        kernel_.solve(correlations_, squared_norms_.data(), count, codes_);

    for (Index j = 0; j < n_atoms_; ++j) {
      const double inverse_norm = atoms_.inverse_norms()[j];
      const double* values = codes_[j];
      T* column = rows_.data() + j;
      for (Index i = 0; i < count; ++i)
        column[i * n_atoms_] = static_cast<T>(values[i] * inverse_norm);
    }
    statuses_.assign(count, Status::Solved);
    if (refused != 0) solve_refused(begin, count, refused);
    out.n_careful += std::popcount(refused);
    out.append_rows(rows_.data(), n_atoms_, statuses_);
  }

 private:
  /// Whether to turn the signals on their side costs less than to sum across each one's lanes.
  [[nodiscard]] bool is_short() const { return n_features_ <= 16; }

  void correlate_by_feature(const T* signals, Index count) {
    for (Index f = 0; f < n_features_; ++f) {
      double* feature = widened_[f];
      clear_padding(feature, count);
      for (Index i = 0; i < count; ++i) feature[i] = signals[i * n_features_ + f];
    }
    for_each_vector<double>(count, [&](Index at) {
      Vec<double> sum = {};
      for (Index f = 0; f < n_features_; ++f)
        sum += load(widened_[f] + at) * load(widened_[f] + at);
      store(&squared_norms_[at], sum);
    });
    for (Index j = 0; j < n_atoms_; ++j) {
      add_rows(count, from_zero<double>(), n_features_, atoms_[j], rows_of(widened_),
               into(correlations_[j]));
    }
  }

  void correlate_by_signal(const T* signals, Index count) {
    constexpr Index kSignalsAhead = 4;
    double* signal = widened_[0];
    for (Index i = 0; i < count; ++i) {
      prefetch(signals + (i + kSignalsAhead) * n_features_, n_features_);
      std::copy_n(signals + i * n_features_, n_features_, signal);
      squared_norms_[i] = squared_norm(signal, n_features_);
      dot_rows(n_atoms_, rows_of(atoms_.rows()), signal, n_features_, products_.data());
      for (Index j = 0; j < n_atoms_; ++j) correlations_[j][i] = products_[j];
    }
  }

  void correlate_sparse(Index begin, Index count) {
    for (Index i = 0; i < count; ++i) {
      sparse_row_.assign(read_nonzeros(job_.signals, begin + i));
      const double scale = sparse_row_.scale();
      squared_norms_[i] = squared_norm(sparse_row_.nonzeros()) * scale * scale;
      correlate(sparse_row_.nonzeros(), atoms_.columns(), products_.data());
      for (Index j = 0; j < n_atoms_; ++j) correlations_[j][i] = products_[j] * scale;
    }
  }

  void solve_refused(Index begin, Index count, std::uint64_t refused) {
    outcomes_.resize(count);
    for (Index i = 0; i < count; ++i) {
      outcomes_[i].solution.clear();
      outcomes_[i].status = (refused >> i & 1) != 0 ? Status::Unverified : Status::Solved;
    }
    routes_.solve(begin, outcomes_);
    for (; refused != 0; refused &= refused - 1) {
      const int i = std::countr_zero(refused);
      const auto& [code, status] = outcomes_[i];
      T* row = &rows_[i * n_atoms_];
      std::fill_n(row, n_atoms_, T{0});
      for (Index k = 0; k < length(code.atoms); ++k)
        row[code.atoms[k]] = static_cast<T>(code.values[k]);
      statuses_[i] = status;
    }
  }

  const Job<T>& job_;
  const Kernel& kernel_;
  const UnitAtoms<double>& atoms_;
  Index n_atoms_;
  Index n_features_;
  Array<T> given_;
  /// In double: one row a feature if they are few, or else one signal.
  Matrix<double> widened_;
  ScaledRow<double> sparse_row_;
  Array<double> products_;
  // One column for each signal.
  Array<double> squared_norms_;
  Matrix<double> correlations_;
  Matrix<double> codes_;
  /// The codes in the caller's units, row-major with no padding between rows.
  Array<T> rows_;
  std::vector<Status> statuses_;
  std::vector<Outcome> outcomes_;
  LaterRoutes<Task, Routes...> routes_;
};

/// As code_by_routes, with a kernel before the routes. The atoms must be the dictionary's own.
template <class... Routes, class T, class Kernel, class Settings, class Certificate>
Codes<T> code_in_lanes(const Job<T>& job, const Kernel& kernel, const Settings& settings,
                       const Certificate& certificate) {
  using Shared = Task<T, Settings, Certificate>;
  const Shared task{job, settings, certificate};
  constexpr Index kWorkATask = 4096;  // for one lane, and about 40 µs
  const Index work = job.n_atoms() * (job.atoms.n_features() + 8 * job.n_atoms());
  return code_in_blocks<T>(
      job, [&] { return std::make_unique<LanesWorker<Shared, Kernel, Routes...>>(task, kernel); },
      std::clamp<Index>(kWorkATask / work, 1, 32));
}

}  // namespace sparsecode::SPARSECODE_LEVEL
