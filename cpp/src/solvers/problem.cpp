#include "solvers/problem.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
Problem<T>::Problem(std::unique_ptr<Design<T>> design, Precision precision)
    : design_(std::move(design)),
      n_atoms_(design_->n_atoms()),
      precision_(precision),
      rounding_(product_rounding<T>(n_features())),
      resolution_(precision.resolution<T>(n_features())) {}

template <class T>
void Problem<T>::set_signal(const Signal<T>& signal) {
  signal_ = signal;
  if (signal.values == nullptr) signal_.values = scattered_.assign(signal.nonzeros, n_features());
  design_->adapt(signal_);
  stand_for(1, signal_.squared_norm ? *signal_.squared_norm
                                    : dot(signal_.values, signal_.values, n_features()));
  if (signal_.correlations != nullptr) return;
  correlations_.reserve(n_atoms());
  design_->correlate(signal_.values, correlations_.data());
  signal_.correlations = correlations_.data();
}

template <class T>
double Problem<T>::largest_correlation() const {
  double largest = 0;
  for (Atom j = 0; j < n_atoms(); ++j) {
    const T correlation = std::abs(signal_.correlations[j]);
    if (can_use(j) && correlation > noise(0))
      largest = std::max(largest, correlation / inverse_norms()[j]);
  }
  return largest;
}

template <class T>
T Problem<T>::squared_error(Support atoms, const T* values) {
  residual_.reserve(n_features());
  const T* left = residual(atoms, values, residual_.data());
  return dot(left, left, n_features());
}

template <class T>
bool Problem<T>::fits_exactly(Support atoms, const T* values) {
  return precision_.is_only_rounding<T>(squared_error(atoms, values), squared_norm_, n_features());
}

template <class T>
bool Problem<T>::are_others_apart(Support atoms) {
  const auto has_only_zeros_beside = [&](const T* row) {
    const Index n_own = std::ranges::count_if(atoms, [row](Atom atom) { return row[atom] != 0; });
    return std::count(row, row + n_atoms(), T{0}) + n_own == n_atoms();
  };
  return has_only_zeros_beside(signal_.correlations) && std::ranges::all_of(atoms, [&](Atom atom) {
           return has_only_zeros_beside(design_->gram_row(atom));
         });
}

template <class T>
void Problem<T>::correlate_residual(Support atoms, const T* values, T* out) {
  if (design_->has_gram())
    return design_->gram().subtract(from(signal_.correlations), atoms, values, into(out));
  residual_.reserve(n_features());
  design_->correlate(residual(atoms, values, residual_.data()), out);
}

template <class T>
void Problem<T>::correlate_step(Support atoms, const T* values, T* out) {
  if (design_->has_gram())
    return design_->gram().subtract(from_zero<T>(), atoms, values, into(out));
  residual_.reserve(n_features());
  residual_.fill(0);
  design_->subtract(atoms, values, residual_.data(), residual_.data());
  design_->correlate(residual_.data(), out);
}

template class Problem<float>;
template class Problem<double>;

}  // namespace sparsecode::SPARSECODE_LEVEL
