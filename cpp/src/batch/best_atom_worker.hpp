#pragma once

#include "batch/batch.hpp"
#include "batch/closeness_screen.hpp"
#include "batch/signal_block.hpp"
#include "linalg/precision.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A pursuit of one pick among many atoms, which is the search of spherical k-means. A product only
/// says which atoms could be the most correlated, and those are then measured one by one. So a code
/// does not depend on which kind of product that was.
template <class T>
class BestAtomWorker final : public Worker<T> {
 public:
  explicit BestAtomWorker(const Job<T>& job)
      : atoms_(job.atoms.template unit<T>()),
        block_(job, atoms_),
        squared_norms_(job.block_size()) {
    if (Screen::suits(job, 1)) screen_ = std::make_unique<Screen>(atoms_.bytes(), job);
  }

  void code(Index begin, Index end, BlockCodes<T>& out) override {
    block_.read(begin, end);
    const std::span<const Signal<T>> signals = block_.signals();
    for (Index i = 0; i < end - begin; ++i)
      squared_norms_[i] = squared_norm(signals[i].values, atoms_.n_features());
    if (screen_) screen_->fetch(block_.values(), std::span(squared_norms_).first(end - begin));

    for (Index i = 0; i < end - begin; ++i) {
      const T norm = std::sqrt(squared_norms_[i]);
      const T noise = Precision::of<T>().template resolution<T>(atoms_.n_features()) * norm;
      best_ = {0, 0};
      if (norm > 0)
        screen_ && screen_->is_ready() ? search_screen(i, noise) : search_products(i, noise);
      const double value =
          std::abs(best_.value) > noise ? best_.value * atoms_.inverse_norms()[best_.index] : 0;
      out.append(
          {&best_.index, 1}, [&](Index) { return value * signals[i].scale; }, Status::Solved);
    }
  }

 private:
  using Screen = ClosenessScreen<T, Closeness::ToLine>;

  /// Ties go to the lowest index.
  void measure(Index i, Index atom) {
    if (atom >= atoms_.n_atoms()) return;
    const T value = dot(block_.signals()[i].values, atoms_[atom], atoms_.n_features());
    if (std::pair(std::abs(value), -atom) > std::pair(std::abs(best_.value), -Index{best_.index}))
      best_ = {value, static_cast<Atom>(atom)};
  }

  void search_screen(Index i, T noise) {
    listed_ = {screen_->find_bounds(i, -1).index};
    measure(i, listed_.front());
    screen_->list_reaching(std::abs(best_.value) - noise, listed_);
    for (const Atom atom : listed_) measure(i, atom);
  }

  void search_products(Index i, T noise) {
    if (block_.signals()[i].correlations == nullptr) block_.correlate();
    const T* correlations = block_.signals()[i].correlations;
    const T least = max_magnitude(correlations, atoms_.n_atoms()) - 2 * noise;
    const auto reaches = [=](Index at) { return magnitude(load(correlations + at)) >= least; };
    for_each_where<T>(atoms_.n_atoms(), reaches, [&](Index atom) { measure(i, atom); });
  }

  const UnitAtoms<T>& atoms_;
  SignalBlock<T> block_;
  std::vector<T> squared_norms_;
  std::unique_ptr<Screen> screen_;
  std::vector<Atom> listed_;
  Best<T> best_ = {};
};

}  // namespace sparsecode::SPARSECODE_LEVEL
