#pragma once

#include "convolutional/filters.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

/// Some shifted atoms, as a design whose features are a patch's samples. So the exact Lasso and its
/// certificate apply to them unchanged. Under the patch's mask, each is cut to its observed samples
/// and multiplied by its gain, which restores its unit norm. The arguments must outlive it.
class WindowDesign final : public Design<double>, GramRows<double> {
 public:
  WindowDesign(const Filters& filters, std::span<const Activation> members, const Patch& patch)
      : Design(length(members), patch.size()),
        GramRows(length(members)),
        filters_(filters),
        members_(members),
        patch_(patch),
        own_inverse_norms_(length(members)),
        ys_(length(members), kHuge<float>),
        xs_(length(members)),
        rows_(members.size()) {
    const LagShape& shape = filters.lag_shape();
    for (Index j = 0; j < n_atoms(); ++j) {
      const auto [atom, y, x, value] = members[j];
      gains_.push_back(filters.compute_gain(members[j], patch));
      own_inverse_norms_[j] = filters.unit().inverse_norms()[atom] * gains_[j];
      ys_[j] = static_cast<float>(y - patch.box().y);
      xs_[j] = static_cast<float>(x - patch.box().x);
      keys_.push_back(atom * shape.lags.size() +
                      shape.offset(y - patch.box().y, x - patch.box().x));
    }
    inverse_norms_ = own_inverse_norms_.data();
    gram_ = this;
  }

  [[nodiscard]] bool has_fixed_norms() const override { return true; }

  [[nodiscard]] double gain(Atom atom) const { return gains_[atom]; }

  void adapt(Signal<double>& /*signal*/) override {}

  void read(Atom atom, double* out) const override {
    std::fill_n(out, padded<double>(n_features()), 0.0);
    filters_.add(members_[atom], gains_[atom], patch_, out);
    patch_.apply_mask(out);
  }

  void correlate(const double* vector, double* out) override {
    clear_padding(out, n_atoms());
    for (Index j = 0; j < n_atoms(); ++j)
      out[j] = gains_[j] * filters_.dot(members_[j], patch_, vector);
  }

  void dots(Support atoms, const double* vector, double* out) override {
    for (const Atom atom : atoms)
      *out++ = gains_[atom] * filters_.dot(members_[atom], patch_, vector);
  }

  void subtract(Support atoms, const double* values, const double* start, double* out) override {
    if (out != start) std::copy_n(start, padded<double>(n_features()), out);
    for (const Atom atom : atoms)
      filters_.add(members_[atom], -*values++ * gains_[atom], patch_, out);
    patch_.apply_mask(out);
  }

 private:
  const double* compute(Index atom) override {
    Array<double>& row = rows_[atom];
    if (row.size() > 0) return row.data();
    const Index count = n_atoms();
    row = Array<double>(count);
    if (patch_.has_mask()) {
      masked_atom_.reserve(n_features());
      read(static_cast<Atom>(atom), masked_atom_.data());
      correlate(masked_atom_.data(), row.data());
      return row.data();
    }
    const Box lags = filters_.lag_shape().lags;
    const auto top = static_cast<float>(ys_[atom] + lags.y);
    const auto left = static_cast<float>(xs_[atom] + lags.x);
    const auto is_near = [=, ys = ys_.data(), xs = xs_.data(), bottom = top + lags.height,
                          right = left + lags.width](Index at) {
      return (load(ys + at) >= top) & (load(ys + at) < bottom) & (load(xs + at) >= left) &
             (load(xs + at) < right);
    };
    const double* overlaps = filters_.overlaps(members_[atom].atom);
    const auto origin = static_cast<Index>(ys_[atom]) * lags.width + static_cast<Index>(xs_[atom]);
    for_each_where<float>(count, is_near, [=, out = row.data(), keys = keys_.data()](Index j) {
      out[j] = overlaps[keys[j] - origin];
    });
    return row.data();
  }

  const Filters& filters_;
  std::span<const Activation> members_;
  const Patch& patch_;
  Array<double> own_inverse_norms_;
  std::vector<double> gains_;
  Array<double> masked_atom_;
  // Each member's position in the patch, and its place in the overlaps of an atom at the origin.
  Array<float> ys_;
  Array<float> xs_;
  std::vector<Index> keys_;
  std::vector<Array<double>> rows_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
