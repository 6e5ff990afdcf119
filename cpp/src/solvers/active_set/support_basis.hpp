#pragma once

#include "linalg/updated_qr.hpp"
#include "solvers/active_set/projection.hpp"
#include "solvers/penalty.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// An orthonormal basis of the span of a code's atoms.
///
/// The residual is kept as its parts outside and inside the span. Neither is worked out from the
/// coefficients, so both stay exact to rounding however large those grow. A ridge term gives each
/// atom one more feature, of its own.
class SupportBasis {
 public:
  struct Projection : SPARSECODE_LEVEL::Projection<double> {
    /// The atom's products with the residual's parts outside and inside the span.
    double outside;
    double inside;

    [[nodiscard]] double correlation() const { return outside + inside; }
  };

  static constexpr Index kStepsAnAtom = 200;

  void start(const Problem<double>& problem, const Penalty<double>& penalty) {
    problem_ = &problem;
    penalty_ = &penalty;
    // The last column is for the atom that may join.
    qr_.clear(penalty.has_ridge() ? n_padded() + 1 : problem.n_features());
    reserve();
    fit(problem.signal().values, coordinates_.data());
  }

  /// Also writes the atom's coefficients on the active ones.
  Projection project(Atom atom, Support /*active*/, double* coefficients) {
    atom_.fill(0);
    problem_->design().read(atom, atom_.data());
    if (penalty_->has_ridge()) atom_[n_padded() + size()] = std::sqrt(penalty_->ridge(atom));
    qr_.split(atom_.data(), coordinates_.data());
    std::copy_n(coordinates_.data(), padded<double>(size()), coefficients);
    qr_.to_coefficients(coefficients);
    const double terms = 1 + squared_norm(coefficients, size());
    double noise = problem_->resolution() * problem_->resolution() * terms;
    if (squared_norm(atom_.data(), n_padded()) <= noise)
      noise = std::max(noise, kLeastRidge * terms);
    return {{squared_norm(atom_.data(), qr_.length()), noise},
            dot(atom_.data(), outside_.data(), qr_.length()),
            dot(coordinates_.data(), inside_.data(), size())};
  }

  // The residual's parts are stale after these, until the next fit. append() takes the atom that
  // was last projected.
  void append(const double* /*coefficients*/, double /*squared_pivot*/) {
    qr_.append(atom_.data(), coordinates_.data());
    if (penalty_->has_ridge()) qr_.append_column();
    reserve();
  }
  void remove(Index position) {
    qr_.remove(position);
    if (penalty_->has_ridge()) qr_.remove_column(n_padded() + position);
  }

  /// Takes a vector of features as the residual, and writes its least-squares coefficients.
  void fit(const double* vector, double* coefficients) {
    split(vector, inside_.data());
    std::copy_n(inside_.data(), padded<double>(size()), coefficients);
    qr_.to_coefficients(coefficients);
  }

  /// The same with no change to the residual. The vector is used up.
  void find_coefficients(double* vector, double* coefficients) {
    qr_.split(vector, coefficients);
    qr_.to_coefficients(coefficients);
  }

  /// Writes the code whose residual has the correlations `targets`, and takes that residual.
  void fit_signal(const double* targets, double* values) {
    split(problem_->signal().values, values);
    std::copy_n(targets, padded<double>(size()), inside_.data());
    qr_.to_coordinates(inside_.data());
    add_scaled(values, -1.0, inside_.data(), size());
    qr_.to_coefficients(values);
  }

  [[nodiscard]] const double* outside() const { return outside_.data(); }
  void read_inside(double* out) const { qr_.combine(inside_.data(), problem_->n_features(), out); }
  [[nodiscard]] double squared_outside() const { return squared_norm(outside(), qr_.length()); }
  [[nodiscard]] double squared_inside() const { return squared_norm(inside_.data(), size()); }
  /// The i-th active atom, less its parts along the earlier ones, at unit norm.
  [[nodiscard]] const double* direction(Index i) const { return qr_.direction(i); }

  /// Whether the active atoms are independent by far more than the data's rounding.
  bool is_rank_clear() {
    const double least = kClearRankGap * problem_->resolution();
    return least * least * qr_.inverse_trace() < 1;
  }

 private:
  /// A ridge term must be well above rounding to make a dependent atom independent.
  static constexpr double kLeastRidge = 1e8 * kEpsilon<double> * kEpsilon<double>;

  [[nodiscard]] Index size() const { return qr_.size(); }
  [[nodiscard]] Index n_padded() const { return padded<double>(problem_->n_features()); }

  void reserve() {
    for (Array<double>* array : {&atom_, &outside_}) array->reserve(qr_.length());
    for (Array<double>* array : {&coordinates_, &inside_}) array->reserve(size() + 1);
  }

  void split(const double* vector, double* coordinates) {
    outside_.fill(0);
    std::copy_n(vector, n_padded(), outside_.data());
    qr_.split(outside_.data(), coordinates);
  }

  const Problem<double>* problem_ = nullptr;
  const Penalty<double>* penalty_ = nullptr;
  UpdatedQr<double> qr_;
  /// The atom that was last projected: its part outside the span, and its coordinates.
  Array<double> atom_;
  Array<double> coordinates_;
  /// The residual, in the same form.
  Array<double> outside_;
  Array<double> inside_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
