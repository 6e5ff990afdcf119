// The vector work of K-SVD. E, the error without one atom, is formed in place in the residuals.
#pragma once

#include "learners/coded_signals.hpp"
#include "linalg/lanczos.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The residuals and coefficients of the signals that use one atom.
template <class T>
class Users {
 public:
  Users(CodedSignals<T>& coded, Team& team)
      : coded_(coded), size_(coded.n_features()), next_(size_), old_(size_), team_(team) {}

  /// False if there are none.
  bool select_users_of(Index atom) {
    users_ = coded_.users(atom);
    coefficients_.reserve(count());
    rows_.resize(count());
    for (Index i = 0; i < count(); ++i) {
      if (!coded_.is_sparse()) rows_[i] = coded_.rows()[users_[i]];
      coefficients_[i] = coded_.coefficients(atom)[i] * coded_.row_factor();
    }
    return count() > 0;
  }

  /// `damping` is in the caller's units.
  void hold_near(const T* atom, double damping) {
    const double factor = coded_.row_factor();
    damping_ = static_cast<T>(std::min<double>(damping * factor * factor, kHuge<T>));
    std::copy_n(atom, size_, old_.data());
  }

 protected:
  [[nodiscard]] Index count() const { return length(users_); }

  /// Runs `part(first, last, sum)` over fixed ranges of the users, and adds the sums in order.
  template <class Part>
  void sum_over_users(T* out, const Part& part) {
    constexpr Index kValuesATask = 1 << 15;  // enough to repay waking a thread
    const auto n_parts = static_cast<Index>(
        std::bit_floor(static_cast<std::uint64_t>(count() * size_ / kValuesATask) | 1));
    partial_sums_.reserve(n_parts, round_up(size_, kCacheLine));
    team_.for_each(n_parts, [&](Index p, int) {
      std::fill_n(partial_sums_[p], size_, T{0});
      part(p * count() / n_parts, (p + 1) * count() / n_parts, partial_sums_[p]);
    });
    std::copy_n(partial_sums_[0], size_, out);
    for (Index p = 1; p < n_parts; ++p) add_scaled(out, T{1}, partial_sums_[p], size_);
  }

  /// Turns the atom to next_, unless that is zero.
  void turn_to_next(T* atom) {
    if (normalize(next_.data(), size_) > 0) std::copy_n(next_.data(), size_, atom);
  }

  CodedSignals<T>& coded_;
  Index size_;
  std::span<const Index> users_;
  std::vector<T*> rows_;
  Array<T> coefficients_;
  Array<T> next_;
  Array<T> old_;
  T damping_ = 0;

 private:
  Team& team_;
  Matrix<T> partial_sums_;
};

template <class T>
class AtomError : public Users<T> {
 public:
  AtomError(CodedSignals<T>& coded, Team& team) : Users<T>(coded, team), lanczos_(size_) {}

  /// E = residuals + c·dᵀ. The same pass finds Eᵀc, for the power step.
  void put_back(const T* atom) {
    constexpr Index kAhead = 4;
    this->sum_over_users(next_.data(), [&](Index first, Index last, T* sum) {
      for (Index i = first; i < last; ++i) {
        if (i + kAhead < last) prefetch(rows_[i + kAhead], size_);
        add_scaled(rows_[i], coefficients_[i], atom, size_);
        add_scaled(sum, coefficients_[i], rows_[i], size_);
      }
    });
  }

  void take_power_step(T* atom) {
    add_scaled(next_.data(), damping_, old_.data(), size_);
    this->turn_to_next(atom);
  }

  void find_singular_vector(T* atom) {
    lanczos_.refine([&](const T* in, T* out) { scatter_times(in, out); }, atom);
  }

  /// c = E·d, and residuals = E − c·dᵀ.
  void take_out(const T* atom) {
    this->sum_over_users(next_.data(), [&](Index first, Index last, T*) {
      for (Index i = first; i < last; ++i)
        add_scaled(rows_[i], -dot(rows_[i], atom, size_), atom, size_);
    });
  }

 private:
  using Users<T>::size_, Users<T>::rows_, Users<T>::coefficients_, Users<T>::next_, Users<T>::old_,
      Users<T>::damping_;

  /// out = EᵀE·in, a few rows at a time so that each is read from memory once.
  void scatter_times(const T* in, T* out) {
    constexpr Index kRows = 16;
    this->sum_over_users(out, [&](Index first, Index last, T* sum) {
      T products[kRows];
      for (Index i = first; i < last; i += kRows) {
        const Index count = std::min(kRows, last - i);
        const auto row = listed<T>(rows_.data() + i);
        dot_rows(count, row, in, size_, products);
        add_rows(size_, from(sum), count, products, row, into(sum));
      }
    });
    add_scaled(out, damping_ * dot(old_.data(), in, size_), old_.data(), size_);
  }

  Lanczos<T> lanczos_;
};

/// With values missing there is no SVD. A power step becomes two weighted least-squares fits: of
/// the atom, and then of its coefficients.
template <class T>
class ObservedAtomError : public Users<T> {
 public:
  ObservedAtomError(CodedSignals<T>& coded, Team& team) : Users<T>(coded, team), weights_(size_) {}

  void put_back(const T* atom) { add_atom(atom, 1); }

  void take_power_step(T* atom) {
    fit_atom(atom);
    fit_coefficients(atom);
  }

  void find_singular_vector(T* atom) {
    for (int step = 0; step < 3; ++step) take_power_step(atom);
  }

  void take_out(const T* atom) { add_atom(atom, -1); }

 private:
  using Users<T>::size_, Users<T>::rows_, Users<T>::coefficients_, Users<T>::next_, Users<T>::old_,
      Users<T>::damping_;

  [[nodiscard]] const T* mask(Index i) const { return this->coded_.mask()[this->users_[i]]; }

  void add_atom(const T* atom, T sign) {
    for (Index i = 0; i < this->count(); ++i) {
      check_cancellation_at_row(i, size_);
      add_scaled(rows_[i], sign * coefficients_[i], atom, size_);
      multiply(rows_[i], mask(i), size_);
    }
  }

  void fit_atom(T* atom) {
    this->sum_over_users(next_.data(), [&](Index first, Index last, T* sum) {
      for (Index i = first; i < last; ++i) add_scaled(sum, coefficients_[i], rows_[i], size_);
    });
    this->sum_over_users(weights_.data(), [&](Index first, Index last, T* sum) {
      for (Index i = first; i < last; ++i)
        add_scaled(sum, coefficients_[i] * coefficients_[i], mask(i), size_);
    });
    // A feature that its users barely observe is held near its old value.
    const T least = max_magnitude(weights_.data(), size_) / 100 + std::numeric_limits<T>::min();
    for (Index f = 0; f < size_; ++f) {
      next_[f] =
          (next_[f] + least * atom[f] + damping_ * old_[f]) / (weights_[f] + least + damping_);
    }
    this->turn_to_next(atom);
  }

  void fit_coefficients(const T* atom) {
    T* squares = next_.data();
    std::copy_n(atom, size_, squares);
    multiply(squares, atom, size_);
    for (Index i = 0; i < this->count(); ++i) {
      check_cancellation_at_row(i, size_);
      const T seen = dot(mask(i), squares, size_);
      coefficients_[i] = seen > kEpsilon<T> ? dot(rows_[i], atom, size_) / seen : 0;
    }
  }

  Array<T> weights_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
