#include "learners/updaters/definition.hpp"
#include "learners/updaters/descent.hpp"
#include "learners/usage.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
class UpdaterFor<T, DictionaryLearning> final : public Updater<T> {
 public:
  explicit UpdaterFor(const DictionaryLearning& options)
      : Updater<T>({.coder = options.coder,
                    .batch_size = options.batch_size,
                    .takes_streams = true,
                    .extrapolates = std::holds_alternative<Nnls>(options.coder)}),
        constraint_(options.positive_atoms ? Constraint::PositiveBall : Constraint::Ball),
        is_exact_(objective_of(options.coder).is_exact) {}

  [[nodiscard]] bool is_monotone() const override { return is_exact_; }

  void update(Matrix<T>& atoms, const Sums& sums, Team& team) override {
    const auto* nnls = std::get_if<Nnls>(&this->traits().coder);
    if (nnls != nullptr && !nnls->sum_to_one)
      return update_at_any_norm(atoms, sums, constraint_ == Constraint::PositiveBall, team);
    constexpr int kMaxSweeps = 20;
    update_by_descent(atoms, sums, constraint_, kMaxSweeps, {}, team);
  }

  /// Without damping, a rarely used atom would chase each of its few signals.
  void update_online(Matrix<T>& atoms, Sums& sums, Team& team) override {
    const double damping = typical_usage(without_traces(this->usage(sums, atoms.rows())));
    update_by_descent(atoms, sums, constraint_, 1, std::vector(atoms.rows(), damping), team);
  }

  bool constrain(T* atom, Index size) const override {
    if (constraint_ == Constraint::PositiveBall) {
      const T sign = *std::max_element(atom, atom + size) > 0 ? 1 : -1;
      std::transform(atom, atom + size, atom, [sign](T v) { return std::max(T{0}, sign * v); });
    }
    return normalize(atom, size) > 0;
  }

  void make_feasible(T* atom, Index size) const override { project(atom, size, constraint_); }

 private:
  Constraint constraint_;
  bool is_exact_;
};

SPARSECODE_DEFINE_LEARNER(DictionaryLearning);

}  // namespace sparsecode::SPARSECODE_LEVEL
