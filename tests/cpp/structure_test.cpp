#include "support.hpp"

namespace sparsecode {
namespace {

template <class T>
class Structure : public testing::Test {
 protected:
  static constexpr double kTolerance = sizeof(T) == 4 ? 1e-4 : 1e-9;

  [[nodiscard]] Dense correlations(const Dense& codes) const {
    return (signals_ - codes * atoms_) * atoms_.transpose();
  }

  /// How far a block of correlations is from the subdifferential of weight·‖codes‖.
  static double group_error(const Dense& correlations, const Dense& codes, double weight) {
    return codes.isZero(0) ? correlations.norm() - weight
                           : (correlations - weight * codes / codes.norm()).cwiseAbs().maxCoeff();
  }

  Dense signals_ = gaussian(21, 19);
  Dense atoms_ = gaussian(45, 19);
};
TYPED_TEST_SUITE(Structure, Precisions);

TYPED_TEST(Structure, OnTheSimplexTheAtomsInUseAreTheMostCorrelated) {
  const Dense codes = dense(encode_as<TypeParam>(this->signals_, this->atoms_, Nnls{true}));
  const Dense correlations = this->correlations(codes);
  EXPECT_GE(codes.minCoeff(), 0);
  for (Index i = 0; i < codes.rows(); ++i) {
    EXPECT_NEAR(codes.row(i).sum(), 1, this->kTolerance);
    EXPECT_NEAR(codes.row(i).dot(correlations.row(i)), correlations.row(i).maxCoeff(),
                this->kTolerance);
  }
}

TYPED_TEST(Structure, GroupsMeetTheOptimalityConditions) {
  GroupLasso coder{.alpha = 0.05};
  for (int j = 0; j < 45; ++j) coder.groups.push_back(-(j / 9));
  const Dense codes = dense(encode_as<TypeParam>(this->signals_, this->atoms_, coder));
  const Dense correlations = this->correlations(codes);
  for (Index i = 0; i < codes.rows(); ++i) {
    for (Index j = 0; j < 45; j += 9) {
      EXPECT_LE(this->group_error(correlations.block(i, j, 1, 9), codes.block(i, j, 1, 9), 0.15),
                this->kTolerance);
    }
  }
}

TYPED_TEST(Structure, SetsMeetTheOptimalityConditions) {
  std::vector<std::int32_t> labels(21);
  for (int i = 0; i < 21; ++i) labels[i] = 5 - i / 7;
  const Dense codes =
      dense(encode_as<TypeParam>(this->signals_, this->atoms_, Lasso{0.3}, {.joint = labels}));
  const Dense correlations = this->correlations(codes);
  for (Index i = 0; i < codes.rows(); i += 7) {
    for (Index j = 0; j < 45; ++j) {
      EXPECT_LE(this->group_error(correlations.block(i, j, 7, 1), codes.block(i, j, 7, 1), 0.3),
                3 * this->kTolerance);
    }
  }
  labels.pop_back();
  EXPECT_THROW(encode_as<TypeParam>(this->signals_, this->atoms_, Omp{}, {.joint = labels}),
               std::invalid_argument);
}

TEST(SparseSignals, GiveTheDenseCodes) {
  const Dense values = gaussian(21, 19);
  const Dense signals = (values.array() > 0.2).select(values, 0);
  const Eigen::SparseMatrix<double, Eigen::RowMajor> rows = signals.sparseView();
  const Dense atoms = gaussian(45, 19);
  const Dictionary<double> dictionary(view(atoms));
  for (const Coder& coder : {Coder(Omp{3}), Coder(Lasso{0.05}), Coder(Ridge{})}) {
    EXPECT_TRUE(dense(encode(view(rows), dictionary, coder))
                    .isApprox(dense(encode(view(signals), dictionary, coder)), 1e-9));
  }
}

TEST(SparseSignals, WithBrokenIndicesAreRefused) {
  const Dense atoms = gaussian(5, 3);
  const Dictionary<double> dictionary(view(atoms));
  const std::vector<double> values = {1, 2};
  const auto code = [&](const std::vector<int>& indptr, const std::vector<std::int32_t>& indices) {
    return encode(MatrixView<double>::csr<int>(indptr, indices, values, 3), dictionary, Omp{});
  };
  EXPECT_EQ(code({0, 2}, {0, 2}).values.size(), 1);
  EXPECT_THROW(code({0, 3}, {0, 2}), std::invalid_argument);
  EXPECT_THROW(code({0, 2}, {0, 3}), std::invalid_argument);
  EXPECT_THROW(code({0, 2}, {2, 0}), std::invalid_argument);
}

TEST(Archetypes, AreTheCornersOfASimplex) {
  const Dense corners = gaussian(3, 6);
  Dense shares = gaussian(200, 3).cwiseAbs2();
  shares.topRows(3).setIdentity();
  const Dense signals = shares * corners;
  const Fit<double> fit =
      learn(view(signals), Archetypes{}, Fit<double>{.n_atoms = 3}, {.n_iter = 200});
  EXPECT_LT(fit.history.back(), 1e-10);
  EXPECT_THROW(
      update_atoms(fit.view(), summarise(view(signals), Dictionary(fit.view()), Archetypes{}),
                   Archetypes{}),
      std::invalid_argument);
}

}  // namespace
}  // namespace sparsecode
