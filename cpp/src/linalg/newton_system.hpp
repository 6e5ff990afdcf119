#pragma once

#include <span>

#include "linalg/inverse_cholesky.hpp"
#include "runtime/team.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A positive semi-definite system on some places of a longer array. Where it is singular, a step
/// is long but finite, and so runs on to a bound.
class NewtonSystem {
 public:
  /// `row(place)` is a function from another place to the matrix's entry.
  template <class Row>
  void factor(std::span<const Index> places, Row row) {
    places_.clear();
    scales_.clear();
    factor_.clear();
    work_.reserve(length(places));
    for (Index k = 0; k < length(places); ++k) {
      const auto entry = row(places[k]);
      for (Index i = 0; i <= k; ++i) work_[i] = entry(places[i]);
      append(places[k], work_.data());
    }
  }

  /// `entries` are those with each of places(), and then its own.
  void append(Index place, const double* entries) {
    const Index size = length(places_);
    if (size > 64) checkpoint();
    work_.reserve(size + 1);
    double* column = work_.data();
    const double scale = 1 / std::sqrt(entries[size]);
    for (Index i = 0; i < size; ++i) column[i] = entries[i] * scales_[i] * scale;
    std::fill(column + size, column + padded<double>(size), 0.0);
    const double squared_pivot = 1 - factor_.solve(column, column);
    const double terms = 1 + squared_norm(column, size);
    factor_.append(column, squared_pivot > kRounding * terms ? squared_pivot : kDamping * terms);
    places_.push_back(place);
    scales_.push_back(scale);
  }

  [[nodiscard]] std::span<const Index> places() const { return places_; }

  /// Gives each place the number `renamed(place)`, or if that is −1, takes it out.
  template <class Renamed>
  void renumber(Renamed renamed) {
    for (Index i = length(places_) - 1; i >= 0; --i) {
      places_[i] = renamed(places_[i]);
      if (places_[i] < 0) remove(i);
    }
  }

  /// In place. The array's other places are left alone.
  void solve(double* values) {
    solve_for(values);
    for (Index i = 0; i < length(places_); ++i) values[places_[i]] = work_[i];
  }

  /// Adds the solution for `gradient` to the values. One that would lose its sign stops at zero,
  /// and leaves the system. A sign of zero holds nothing. The gradient is used up.
  void step_within_signs(double* gradient, const double* signs, double* values) {
    for (;;) {
      solve_for(gradient);
      double share = 1;
      Index leaving = -1;
      for (Index i = 0; i < length(places_); ++i) {
        const double sign = signs[places_[i]];
        const double room = std::max(sign * values[places_[i]], 0.0);
        if (room + share * sign * work_[i] >= 0) continue;
        share = room / (-sign * work_[i]);
        leaving = i;
      }
      for (Index i = 0; i < length(places_); ++i) {
        values[places_[i]] += share * work_[i];
        gradient[places_[i]] *= 1 - share;
      }
      if (leaving < 0) return;
      values[places_[leaving]] = 0;
      remove(leaving);
    }
  }

 private:
  static constexpr double kRounding = 16 * kEpsilon<double>;
  /// In place of a squared pivot that is only rounding. It is far enough above that for the
  /// rounding of a gradient to move nothing.
  static constexpr double kDamping = 1e-10;

  void remove(Index position) {
    if (length(places_) > 64) checkpoint();
    factor_.remove(position);
    places_.erase(places_.begin() + position);
    scales_.erase(scales_.begin() + position);
  }

  void solve_for(const double* side) {
    clear_padding(work_.data(), length(places_));
    for (Index i = 0; i < length(places_); ++i) work_[i] = side[places_[i]] * scales_[i];
    factor_.solve(work_.data(), work_.data());
    for (Index i = 0; i < length(places_); ++i) work_[i] *= scales_[i];
  }

  std::vector<Index> places_;
  /// What brings the matrix to a unit diagonal.
  std::vector<double> scales_;
  InverseCholesky<double> factor_;
  Array<double> work_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
