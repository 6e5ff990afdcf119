#include "learners/coded_signals.hpp"

#include <numeric>

#include "linalg/select.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// Enough to repay waking a thread.
Index rows_a_task(Index n_features) { return std::max<Index>(128, 16384 / n_features); }

/// In double, where the squares of any float fit.
template <class T>
double wide_squared_norm(const T* values, Index size) {
  const T quick = squared_norm(values, size);
  if (quick > 1 / kHuge<T> && quick < kHuge<T>) return quick;
  return std::inner_product(values, values + size, values, 0.0, std::plus(),
                            std::multiplies<double>());
}

template <class T>
double distance(const T* a, const T* b, Index size) {
  double total = 0;
  for (Index f = 0; f < size; ++f) total += std::pow(static_cast<double>(a[f]) - b[f], 2);
  return std::sqrt(total);
}

}  // namespace

template <class T>
void CodedSignals<T>::code(const Pass<T>& pass, Index begin, Index end, const LearnerTraits& traits,
                           Sums& sums, Team& team, Keep keep) {
  const Data<T>& data = pass.data;
  const Atoms<T>& atoms = pass.atoms;
  const bool keep_residuals = keep == Keep::Residuals && !data.is_sparse();
  row_factor_ = 1;
  const Index count = end - begin;
  const Index size = atoms.n_features();
  const bool is_masked = data.observed.has_data();
  read(data, begin, count, team);

  const MatrixView<T> signals = view(count);
  Restrictions restrictions;
  if (is_masked)
    restrictions.observed = {[&](Index i, bool* out) { std::copy_n(mask_[i], size, out); }, count,
                             size};
  checkpoint();
  const Job<T> job{signals, atoms, restrictions, team};
  codes_ = pass.shortcut ? pass.shortcut(job, begin) : SPARSECODE_LEVEL::code(job, traits.coder);
  checkpoint();
  const double penalty = measure(atoms, objective_of(traits.coder), keep_residuals, team);
  sort_by_atom();

  Sums part;
  part.squared_norm = std::reduce(squared_norms_.begin(), squared_norms_.end());
  part.objective = std::reduce(squared_errors_.begin(), squared_errors_.end()) / 2 + penalty;
  if (!std::isfinite(part.squared_norm + part.objective))
    reject("the squares of X overflow float64; rescale it");
  part.n_nonzero = length(codes_.values);
  part.outcomes = count_statuses(codes_.status);
  const bool is_full = length(sums.candidate_errors) == n_candidates(atoms.n_atoms());
  const bool has_unused =
      std::adjacent_find(starts_.begin(), starts_.end() - 1) != starts_.end() - 1;
  if (pass.wants_candidates && (has_unused || !pass.replaces_only_unused)) {
    collect_worst(atoms.given(), is_full ? sums.candidate_errors.back() : 0, keep_residuals,
                  traits.atoms_are_points, part);
  }
  sums.add(part, atoms.n_atoms());
}

template <class T>
void CodedSignals<T>::read(const Data<T>& data, Index begin, Index count, Team& team) {
  const Index size = n_features_ = data.signals.cols();
  if (data.is_sparse()) {
    nonzeros_.resize(count);
    for (Index i = 0; i < count; ++i) nonzeros_[i] = data.nonzeros(begin + i);
    return;
  }
  // Uncleared, so that the pages are first touched in the loop below, which can be cancelled.
  if (rows_.rows() < count || rows_.cols() != size)
    rows_ = Matrix<T>(count, size, typename Matrix<T>::Uncleared{});
  if (data.observed.has_data()) mask_.reserve(count, size);
  team.for_ranges(count, rows_a_task(size), [&](Index first, Index last, int) {
    if (data.observed.has_data()) {
      for (Index i = first; i < last; ++i) data.read(begin + i, rows_[i], mask_[i]);
      return;
    }
    // Checked afterwards, so that scattered rows are on their way from memory together.
    for (Index i = first; i < last; ++i) {
      check_cancellation_at_row(i, size);
      data.signals.read(data.row(begin + i), rows_[i]);
    }
    for (Index i = first; i < last; ++i)
      require_finite_row("X", data.row(begin + i), rows_[i], size);
  });
}

template <class T>
MatrixView<T> CodedSignals<T>::view(Index count) const {
  if (!is_sparse()) return rows_.view(count);
  return MatrixView<T>::sparse([this](Index i) { return nonzeros_[i]; }, count, n_features_);
}

template <class T>
void CodedSignals<T>::residual(const Matrix<T>& atoms, Index i, const T* signal, T* out) const {
  check_cancellation_at_row(i, atoms.cols());
  const Index first = codes_.indptr[i];
  const auto atom = [&](Index k) { return atoms[codes_.indices[first + k]]; };
  subtract_rows(atoms.cols(), from(signal), codes_.indptr[i + 1] - first,
                codes_.values.data() + first, atom, into(out));
  if (is_masked()) multiply(out, mask_[i], atoms.cols());
}

/// Finds each signal's squared norm and squared error. Returns the sum of their penalties.
template <class T>
double CodedSignals<T>::measure(const Atoms<T>& atoms, const Objective& objective,
                                bool keep_residuals, Team& team) {
  const Index count = codes_.n_samples();
  const Index grain = rows_a_task(n_features_);
  squared_norms_.resize(count);
  squared_errors_.resize(count);
  if (is_sparse()) atoms.template unit<double>().expect_signals(count, team);
  std::vector<double> penalties(count / grain + 1);
  team.for_ranges(count, grain, [&](Index first, Index last, int) {
    if (objective.penalty)
      penalties[first / grain] = penalty_of(atoms.given(), objective, first, last);
    is_sparse() ? measure_sparse(atoms, first, last)
                : measure_dense(atoms.given(), first, last, keep_residuals);
  });
  return std::reduce(penalties.begin(), penalties.end());
}

template <class T>
void CodedSignals<T>::measure_dense(const Matrix<T>& atoms, Index first, Index last,
                                    bool keep_residuals) {
  Array<T> scratch(n_features_);
  for (Index i = first; i < last; ++i) {
    squared_norms_[i] = wide_squared_norm(rows_[i], n_features_);
    T* out = keep_residuals ? rows_[i] : scratch.data();
    residual(atoms, i, rows_[i], out);
    squared_errors_[i] = wide_squared_norm(out, n_features_);
  }
}

/// By ‖x‖² − 2x·cD + ‖cD‖², unless most of that cancels.
template <class T>
void CodedSignals<T>::measure_sparse(const Atoms<T>& atoms, Index first, Index last) {
  constexpr double kLeastShare = 1e-6;
  const UnitAtoms<double>& unit = atoms.template unit<double>();
  const auto design = make_design(unit, InnerProducts::FromGram);
  std::vector<double> values;
  std::vector<double> entries;
  ScatteredRow<T> room;
  Array<T> scratch;
  for (Index i = first; i < last; ++i) {
    check_cancellation_at_row(i, codes_.indptr[i + 1] - codes_.indptr[i]);
    const Support support(codes_.indices.data() + codes_.indptr[i],
                          codes_.indptr[i + 1] - codes_.indptr[i]);
    values.resize(support.size());
    entries.resize(support.size());
    double error = squared_norms_[i] = squared_norm(nonzeros_[i]);
    double terms = error;
    for (Index k = 0; k < length(support); ++k) {
      const double value = values[k] =
          codes_.values[codes_.indptr[i] + k] * unit.norms()[support[k]];
      if (k > 0) design->gram_entries(support[k], support.first(k), entries.data());
      const double overlap =
          std::inner_product(entries.begin(), entries.begin() + k, values.begin(), 0.0);
      error += value * (value + 2 * (overlap - dot(nonzeros_[i], unit[support[k]])));
      terms += value * value;
    }
    if (error < kLeastShare * terms) {
      scratch.reserve(n_features_);
      residual(atoms.given(), i, dense(i, room), scratch.data());
      error = wide_squared_norm(scratch.data(), n_features_);
    }
    squared_errors_[i] = error;
  }
}

template <class T>
double CodedSignals<T>::penalty_of(const Matrix<T>& atoms, const Objective& objective, Index first,
                                   Index last) const {
  const Index step = objective.is_separable ? last - first : 1;
  std::vector<double> values;
  ScatteredRow<T> room;
  double total = 0;
  for (Index i = first; i < last; i += step) {
    check_cancellation_at_row(i, atoms.cols());
    const Index at = codes_.indptr[i];
    values.assign(codes_.values.data() + at, codes_.values.data() + codes_.indptr[i + step]);
    const auto distance_to = [&](Atom atom) {
      return distance(atoms[atom], dense(i, room), atoms.cols());
    };
    total += objective.penalty(
        {{codes_.indices.data() + at, values.size()}, values, atoms.rows(), distance_to});
  }
  return total;
}

/// Among those whose squared error exceeds `floor`.
template <class T>
void CodedSignals<T>::collect_worst(const Matrix<T>& atoms, double floor, bool has_residuals,
                                    bool is_euclidean, Sums& sums) const {
  const Index wanted = n_candidates(atoms.rows());

  constexpr double kRounding = 1024 * kEpsilon<T> * kEpsilon<T>;
  std::vector<std::pair<double, Index>> worst;
  for (Index i = 0; i < codes_.n_samples(); ++i) {
    if (squared_errors_[i] > std::max(floor, kRounding * squared_norms_[i]))
      worst.emplace_back(-squared_errors_[i], i);
  }
  const Index count = std::min(wanted, length(worst));
  std::ranges::partial_sort(worst, worst.begin() + count);

  Array<T> scratch(atoms.cols());
  ScatteredRow<T> room;
  sums.candidates.reserve(count * atoms.cols());
  for (const auto& [negated_error, i] : std::span(worst).first(count)) {
    check_cancellation_at_row(i, atoms.cols());
    T* row = scratch.data();
    std::copy_n(dense(i, room), atoms.cols(), row);
    if (!is_euclidean) {
      if (!has_residuals) residual(atoms, i, row, row);
      propose_atom(atoms, i, row);
    }
    sums.candidates.insert(sums.candidates.end(), row, row + atoms.cols());
    sums.candidate_errors.push_back(-negated_error);
  }
}

/// Turns a residual into a new atom. A signal that one atom should serve becomes that atom itself.
/// Otherwise the atom that the code leans on most usually stands for two, so the new one is put
/// beside it, and the pair can move apart.
template <class T>
void CodedSignals<T>::propose_atom(const Matrix<T>& atoms, Index i, T* residual) const {
  const Index first = codes_.indptr[i];
  const std::span values(codes_.values.data() + first, codes_.indptr[i + 1] - first);
  const auto atom = [&](Index k) { return atoms[codes_.indices[first + k]]; };
  const Index main = std::ranges::max_element(values, {}, [](T value) { return std::abs(value); }) -
                     values.begin();
  const auto error = static_cast<T>(std::sqrt(squared_errors_[i]));
  if (length(values) > 1 && std::abs(values[main]) > error)
    return add_scaled(residual, std::copysign(2 * error, values[main]), atom(main), atoms.cols());
  for (Index k = 0; k < length(values); ++k) add_scaled(residual, values[k], atom(k), atoms.cols());
}

template <class T>
void CodedSignals<T>::rescale(double norm, Team& team) {
  row_factor_ = 1 / binary_scale(static_cast<T>(norm));
  if (is_sparse()) return;
  team.for_ranges(codes_.n_samples(), 1024, [&](Index first, Index last, int) {
    for (Index i = first; i < last; ++i) {
      check_cancellation_at_row(i, rows_.cols());
      scale(rows_[i], row_factor_, rows_.cols());
    }
  });
}

template <class T>
std::vector<double> CodedSignals<T>::usage(const LearnerTraits& traits) const {
  const std::vector<double> weights = this->weights(traits);
  std::vector<double> usage(codes_.n_atoms);
  for (Index j = 0; j < codes_.n_atoms; ++j) {
    const T* value = coefficients(j);
    for (const Index user : users(j)) usage[j] += weights[user] * std::pow(double{*value++}, 2);
  }
  return usage;
}

/// Online sums keep old codes, and a huge signal's would hold every atom that it used in place. So
/// there, none counts as more than a hundred large ones.
template <class T>
std::vector<double> CodedSignals<T>::weights(const LearnerTraits& traits) const {
  constexpr double kMostSignals = 100;
  std::vector<double> weights(codes_.n_samples(), 1);
  if (!traits.batch_size) return weights;
  std::vector<double> coded;
  coded.reserve(weights.size());
  for (Index i = 0; i < codes_.n_samples(); ++i) {
    if (codes_.indptr[i + 1] > codes_.indptr[i]) coded.push_back(squared_norms_[i]);
  }
  // Mostly over a fifth of them are near the largest, which spares finding the quantile.
  const double floor = coded.empty() ? 0 : std::ranges::max(coded) / kMostSignals;
  if (5 * std::ranges::count_if(coded, [=](double energy) { return energy >= floor; }) >
      length(coded))
    return weights;
  const double most = kMostSignals * quantile(std::move(coded), 0.9);
  std::ranges::transform(squared_norms_, weights.begin(),
                         [most](double energy) { return energy > most ? most / energy : 1; });
  return weights;
}

template <class T>
void CodedSignals<T>::sort_by_atom() {
  starts_.assign(codes_.n_atoms + 2, 0);
  for (const Atom atom : codes_.indices) ++starts_[atom + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  users_.resize(codes_.values.size());
  coefficients_.resize(codes_.values.size());
  for (Index i = 0; i < codes_.n_samples(); ++i) {
    for (Index k = codes_.indptr[i]; k < codes_.indptr[i + 1]; ++k) {
      const Index place = starts_[codes_.indices[k] + 1]++;
      users_[place] = i;
      coefficients_[place] = codes_.values[k];
    }
  }
}

template class CodedSignals<float>;
template class CodedSignals<double>;

}  // namespace sparsecode::SPARSECODE_LEVEL
