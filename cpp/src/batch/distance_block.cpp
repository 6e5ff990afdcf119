#include "batch/distance_block.hpp"

#include "linalg/select.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
DistanceBlock<T>::DistanceBlock(const Job<T>& job, Index n_neighbors)
    : job_(job),
      atoms_(job.atoms.centred()),
      n_atoms_(job.atoms.n_atoms()),
      n_features_(job.atoms.n_features()),
      n_neighbors_(std::min(n_neighbors, n_atoms_)),
      rounding_(kEpsilon<T> * (4 + std::sqrt(static_cast<T>(n_features_)) / 2)),
      given_(job.block_size(), n_features_),
      centred_(job.block_size(), n_features_),
      squared_norms_(job.block_size()),
      difference_scales_(job.block_size()),
      difference_(n_features_) {
  if (n_neighbors_ > 0 && ClosenessScreen<T>::suits(job, n_neighbors_))
    screen_ = std::make_unique<ClosenessScreen<T>>(atoms_.bytes(), job, atoms_.half_squares.data());
}

template <class T>
void DistanceBlock<T>::fetch(Index begin, Index end) {
  begin_ = begin;
  end_ = end;
  has_products_ = false;
  for (Index i = 0; i < end - begin; ++i) {
    job_.signals.read(begin + i, given_[i]);
    atoms_.transform(given_[i], centred_[i], n_features_);
    squared_norms_[i] = squared_norm(centred_[i], n_features_);
    difference_scales_[i] = atoms_.shrink;
    if (!overflows(begin + i)) continue;
    require_finite("X", begin + i, given_[i], n_features_);
    difference_scales_[i] =
        std::min(atoms_.shrink, 1 / binary_scale(max_magnitude(given_[i], n_features_)));
  }
  if (screen_) screen_->fetch(centred_, std::span(squared_norms_).first(end - begin));
}

template <class T>
T* DistanceBlock<T>::products_of(Index row) {
  if (!std::exchange(has_products_, true))
    atoms_.packed().multiply(centred_, end_ - begin_, products_, scratch_);
  return products_[row - begin_];
}

/// How far rounding can move the difference of two closenesses near the given one.
template <class T>
T DistanceBlock<T>::error_bound(T squared_norm, T closeness) const {
  const T squared_distance = std::abs(squared_norm - 2 * closeness);
  return 4 * rounding_ * (squared_norm + squared_distance) +
         std::numeric_limits<T>::min() / kEpsilon<T>;
}

template <class T>
Support DistanceBlock<T>::nearest(Index row) {
  candidates_.clear();
  screen_ && screen_->is_ready() ? list_by_screen(row) : list_by_products(row);
  if (length(candidates_) > n_neighbors_) keep_nearest(row);
  if (length(candidates_) == 1) return {&candidates_.front().atom, 1};
  nearest_.resize(candidates_.size());
  std::ranges::transform(candidates_, nearest_.begin(), &Candidate::atom);
  std::ranges::sort(nearest_);
  return nearest_;
}

template <class T>
void DistanceBlock<T>::list_by_products(Index row) {
  T* products = products_of(row);
  const T* half_squares = atoms_.half_squares.data();
  const T norm2 = squared_norms_[row - begin_];
  if (overflows(row)) {  // Make all atoms tie, so that each is measured.
    std::fill(std::copy_n(half_squares, n_atoms_, products), products + padded<T>(n_atoms_), T{0});
  }
  if (const Atom excluded = job_.excluded(row); excluded >= 0) products[excluded] = -kHuge<T>;

  const auto closeness = [=](Index at) { return load(products + at) - load(half_squares + at); };
  const auto list = [&](Index atom) {
    candidates_.push_back({half_squares[atom] - products[atom], static_cast<Atom>(atom)});
  };
  if (n_neighbors_ == 1 && !overflows(row)) {  // One pass settles it, unless it finds a near tie.
    Peak<T, true> peak;
    for_each_vector<T>(n_atoms_, [&](Index at) { peak.offer(closeness(at)); });
    const Best<T> best = peak.best();
    if (best.value > kNoScore<T> &&
        peak.runner_up() < best.value - 2 * error_bound(norm2, best.value))
      return list(best.index);
  }

  const T floor = floor_of_largest<T>(n_atoms_, n_neighbors_, closeness, maxima_);
  const T least = overflows(row) ? -1 : std::max(floor - error_bound(norm2, floor), kNoScore<T>);
  for_each_where<T>(n_atoms_, [=](Index at) { return closeness(at) >= least; }, list);
}

/// Measures the atoms of the highest bounds, and then any whose bound reaches what those have.
template <class T>
void DistanceBlock<T>::list_by_screen(Index row) {
  const Best<float> highest = screen_->find_bounds(row - begin_, job_.excluded(row));
  const auto bounds = from(screen_->bounds());
  const auto list = [&](Index atom) { nearest_.push_back(static_cast<Atom>(atom)); };
  nearest_.clear();
  if (n_neighbors_ == 1) {
    list(highest.index);
  } else {
    const float floor = floor_of_largest<float>(n_atoms_, n_neighbors_, bounds, highest_bounds_);
    for_each_where<float>(n_atoms_, [=](Index at) { return bounds(at) >= floor; }, list);
  }
  measure_listed(row);

  std::ranges::nth_element(candidates_, candidates_.begin() + n_neighbors_ - 1);
  const auto reached = static_cast<T>(-candidates_[n_neighbors_ - 1].distance);
  const T least = reached - error_bound(squared_norms_[row - begin_], reached);
  screen_->list_reaching(least, nearest_);
  measure_listed(row);
  std::erase_if(candidates_, [least](const Candidate& c) { return -c.distance < least; });
}

template <class T>
void DistanceBlock<T>::measure_listed(Index row) {
  const auto listed = [&](Index i) { return atoms_.rows[nearest_[i]]; };
  measured_.resize(nearest_.size());
  dot_rows(length(nearest_), listed, centred_[row - begin_], n_features_, measured_.data());
  for (Index i = 0; i < length(nearest_); ++i)
    candidates_.push_back({atoms_.half_squares[nearest_[i]] - measured_[i], nearest_[i]});
}

template <class T>
void DistanceBlock<T>::keep_nearest(Index row) {
  const auto cut = candidates_.begin() + n_neighbors_;
  std::ranges::nth_element(candidates_, cut);
  const double last_in = std::max_element(candidates_.begin(), cut)->distance;
  const double margin =
      overflows(row) ? 1 : error_bound(squared_norms_[row - begin_], static_cast<T>(-last_in));
  if (cut->distance - last_in <= margin) {
    std::erase_if(candidates_, [&](const Candidate& c) { return c.distance > last_in + margin; });
    for (Candidate& c : candidates_) c.distance = squared_difference(row, c.atom);
    std::ranges::nth_element(candidates_, candidates_.begin() + n_neighbors_);
  }
  candidates_.resize(n_neighbors_);
}

template <class T>
void DistanceBlock<T>::distances(Index row, double* out) {
  const T* products = products_of(row);
  const T* half_squares = atoms_.half_squares.data();
  const T norm2 = squared_norms_[row - begin_];
  // A root magnifies the error in a small square.
  const T least =
      norm2 < kHuge<T> ? norm2 / 64 + error_bound(0, 0) : std::numeric_limits<T>::infinity();
  const double unit = atoms_.unit();
  Index n_unsure = 0;
#pragma omp simd reduction(+ : n_unsure)
  for (Index j = 0; j < n_atoms_; ++j) {
    const T squared = norm2 + 2 * (half_squares[j] - products[j]);
    out[j] = std::sqrt(squared > least ? squared : T{0}) * unit;
    n_unsure += static_cast<Index>(out[j] == 0);
  }
  for (Atom j = 0; n_unsure > 0 && j < n_atoms_; ++j) {
    if (out[j] == 0) out[j] = std::sqrt(squared_difference(row, j)) / difference_scale(row);
  }
}

template <class T>
void DistanceBlock<T>::difference(Index row, Atom atom, double* out) const {
  const T* signal = given_[row - begin_];
  const T* given = job_.atoms.given()[atom];
  const double factor = difference_scale(row);
#pragma omp simd
  for (Index f = 0; f < padded<double>(n_features_); ++f)
    out[f] = given[f] * factor - signal[f] * factor;
}

template <class T>
double DistanceBlock<T>::squared_difference(Index row, Atom atom) {
  difference(row, atom, difference_.data());
  return squared_norm(difference_.data(), n_features_);
}

template class DistanceBlock<float>;
template class DistanceBlock<double>;

}  // namespace sparsecode::SPARSECODE_LEVEL
