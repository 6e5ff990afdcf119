// Which signals each iteration of a fit codes, and where.
#pragma once

#include "learners/updater.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The arguments of one call of learn().
template <class T>
struct Learning {
  Data<T> data;
  Updater<T>& updater;
  Fit<T>& fit;
  const Training<T>& training;
  Team& team;

  [[nodiscard]] bool is_online() const {
    return training.is_partial || updater.traits().batch_size.has_value();
  }

  /// Whether useless atoms are replaced after the iteration that takes so many more signals.
  [[nodiscard]] bool judges_atoms_after(Index n_new) const {
    constexpr Index kSignalsAnAtom = 16;
    const Index n_seen = fit.sums.n_samples();
    const Index period = is_online() ? kSignalsAnAtom * fit.n_atoms : 1;
    return (n_seen + n_new) / period > n_seen / period;
  }
};

template <class T>
class Schedule {
 public:
  explicit Schedule(const Learning<T>& learning) : learning_(learning) {}
  virtual ~Schedule() = default;

  /// Codes the next iteration's signals. The counts are theirs alone. Online, the products include
  /// the faded earlier ones, which are taken out of the fit.
  virtual Sums code_next(const Matrix<T>& atoms) = 0;

 protected:
  Sums code_here(const Data<T>& data, const Matrix<T>& atoms) {
    Sums sums = take_faded_products(data.size());
    learning_.updater.accumulate(
        {data, Atoms<T>(atoms.copy()), learning_.judges_atoms_after(data.size()),
         learning_.updater.is_monotone()},
        sums, learning_.team);
    return sums;
  }

  Sums take_faded_products(Index n_new) {
    // A signal's weight is this power of its place in the stream, however the stream is cut into
    // batches. Old codes were made with worse atoms, so they should fade.
    constexpr double kForgetting = 2;
    if (!learning_.is_online()) return {};
    Sums& earlier = learning_.fit.sums;
    const auto n_seen = static_cast<double>(earlier.n_samples());
    const double factor = std::pow(n_seen / (n_seen + static_cast<double>(n_new)), kForgetting);
    Sums faded;
    for (const auto products : {&Sums::code_products, &Sums::signal_products, &Sums::usage}) {
      std::vector<double>& values = faded.*products = std::exchange(earlier.*products, {});
      learning_.team.for_ranges(length(values), 1 << 17, [&](Index first, Index last, int) {
        for (Index i = first; i < last; ++i) values[i] *= factor;
      });
    }
    return faded;
  }

  const Learning<T>& learning_;
};

/// Every signal that the call was given, which may be one batch of a stream.
template <class T>
class AllData final : public Schedule<T> {
 public:
  using Schedule<T>::Schedule;

  Sums code_next(const Matrix<T>& atoms) override {
    return this->code_here(this->learning_.data, atoms);
  }
};

/// One batch of the signals, from select_batch_rows().
template <class T>
class Batches final : public Schedule<T> {
 public:
  using Schedule<T>::Schedule;

  Sums code_next(const Matrix<T>& atoms) override {
    const auto& [data, updater, fit, training, team] = this->learning_;
    const std::vector<Index> rows =
        select_batch_rows(data.size(), updater.traits().batch_size.value_or(data.size()),
                          fit.sums.n_samples(), training.seed);
    return this->code_here({data.signals, data.observed, rows}, atoms);
  }
};

/// The caller has the signals coded elsewhere, all of them or a batch.
template <class T>
class Cluster final : public Schedule<T> {
 public:
  using Schedule<T>::Schedule;

  Sums code_next(const Matrix<T>& atoms) override {
    Fit<T>& fit = this->learning_.fit;
    fit.atoms = flattened(atoms);
    Sums sums = this->learning_.training.remote_sums(fit);
    sums.add(this->take_faded_products(sums.n_samples()), fit.n_atoms);
    return sums;
  }
};

template <class T>
std::unique_ptr<Schedule<T>> make_schedule(const Learning<T>& learning) {
  if (learning.training.remote_sums) return std::make_unique<Cluster<T>>(learning);
  if (!learning.training.is_partial && learning.updater.traits().batch_size)
    return std::make_unique<Batches<T>>(learning);
  return std::make_unique<AllData<T>>(learning);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
