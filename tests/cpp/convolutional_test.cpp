#include <sparsecode/sparsecode.hpp>

#include "support.hpp"

namespace sparsecode::convolutional {
namespace {

std::vector<double> values_of(const Dense& matrix) {
  return {matrix.data(), matrix.data() + matrix.size()};
}

/// Every atom at every position, one a row.
Dense shift_matrix(const Stack& atoms, Shape signal) {
  const Index count = atoms.n_items * (signal.height - atoms.shape.height + 1) *
                      (signal.width - atoms.shape.width + 1);
  CodeMaps identity{.values = std::vector<double>(count, 1)};
  for (Index j = 0; j < count; ++j) {
    identity.indices.push_back(j);
    identity.indptr.push_back(j + 1);
  }
  const std::vector<double> rows = reconstruct(identity, atoms, signal.height, signal.width);
  return Eigen::Map<const Dense>(rows.data(), signal.size(), count).transpose();
}

Dense first_code(const CodeMaps& codes, Index size) {
  Dense row = Dense::Zero(1, size);
  for (Index at = 0; at < codes.indptr[1]; ++at) row(0, codes.indices[at]) = codes.values[at];
  return row;
}

TEST(Shifts, IgnoreUnobservedValues) {
  const Shape signal{2, 1, 170};
  const Shape atom{2, 1, 9};
  Dense x = gaussian(1, signal.size());
  Dense mask = Dense::Ones(1, signal.size());
  mask.middleCols(60, 50).setZero();
  const std::vector<double> taps = values_of(gaussian(atom.size(), 3));
  const Stack atoms = Stack::of(taps.data(), 3, atom);
  const Dense shifts = shift_matrix(atoms, signal) * mask.row(0).asDiagonal();
  const Dense masked = x.cwiseProduct(mask);
  x.middleCols(60, 50).setConstant(std::numeric_limits<double>::quiet_NaN());
  Stack signals = Stack::of(x.data(), 1, signal);
  signals.read_observed = Stack::of(mask.data(), 1, signal).read;

  const CodeMaps lasso = encode(signals, atoms, Lasso{.alpha = 0.1});
  EXPECT_EQ(lasso.status[0], Status::Solved);
  EXPECT_LE(violation(masked, shifts, first_code(lasso, shifts.rows()), 0.1), 1e-8);
  const Mp pursuit{.n_nonzero = 30};
  EXPECT_TRUE(first_code(encode(signals, atoms, pursuit), shifts.rows())
                  .isApprox(dense(encode_as<double>(masked, shifts, pursuit))));
  EXPECT_EQ(learn(without_baseline(signals, atom), atom, Lasso{.alpha = 0.02}, {.n_atoms = 2})
                .atoms.size(),
            2U * atom.size());
}

TEST(Shifts, AreCodedAsOverTheirMatrix) {
  for (const auto& [signal, atom] :
       {std::pair<Shape, Shape>{{2, 1, 170}, {2, 1, 9}}, {{1, 29, 7}, {1, 3, 5}}}) {
    const Dense x = gaussian(1, signal.size());
    const std::vector<double> taps = values_of(gaussian(atom.size(), 3));
    const Stack atoms = Stack::of(taps.data(), 3, atom);
    const Dense shifts = shift_matrix(atoms, signal);
    const Stack signals = Stack::of(x.data(), 1, signal);
    const CodeMaps lasso = encode(signals, atoms, Lasso{.alpha = 0.1});
    EXPECT_EQ(lasso.status[0], Status::Solved);
    EXPECT_GT(lasso.values.size(), 20U);
    EXPECT_LE(violation(x, shifts, first_code(lasso, shifts.rows()), 0.1), 1e-8);
    const Mp pursuit{.n_nonzero = 30};
    EXPECT_TRUE(first_code(encode(signals, atoms, pursuit), shifts.rows())
                    .isApprox(dense(encode_as<double>(x, shifts, pursuit))));
  }
}

TEST(Shifts, LearnAWaveformOnAnOffset) {
  const Dense waveform = gaussian(1, 11);
  std::vector<std::int16_t> audio(2000, 500);
  for (Index start = 5; start < 1950; start += 60 + start % 17) {
    for (Index i = 0; i < 11; ++i)
      audio[start + i] += static_cast<std::int16_t>(3000 * waveform(0, i));
  }
  const Shape atom{.width = 16};
  const Stack signals = without_baseline(Stack::of(audio.data(), 1, {.width = 2000}), atom);
  const Fit<double> fit = learn(signals, atom, Lasso{.alpha = suggested_alpha(signals, atom)},
                                {.n_atoms = 1}, {.n_iter = 8});
  double match = 0;
  for (Index start = 0; start <= 5; ++start)
    match = std::max(match, std::abs(std::inner_product(waveform.data(), waveform.data() + 11,
                                                        &fit.atoms[start], 0.0)));
  EXPECT_GT(match, 0.99);
  EXPECT_THROW(suggested_alpha(signals, {.width = 2001}), std::invalid_argument);
}

}  // namespace
}  // namespace sparsecode::convolutional
