#include <Eigen/LU>
#include <sparsecode/sparsecode.hpp>

#include "support.hpp"

namespace sparsecode {
namespace {

using Sparse = Eigen::SparseMatrix<double, Eigen::RowMajor, std::int32_t>;

/// Dense, sparse and empty columns.
Dense mixed_table(Index n_samples, Index n_features) {
  Dense X = gaussian(n_samples, n_features);
  for (Index j = 0; j < n_features; ++j) {
    for (Index i = 0; i < n_samples; ++i) X(i, j) *= j != 7 && (i + j) % (1 + j % 6) == 0 ? 1 : 0;
  }
  return X;
}

Dense target_for(const Dense& X) {
  return X.leftCols(4).rowwise().sum() + 2 * gaussian(1, X.rows()).transpose();
}

MatrixView<double> rows_of(const Sparse& X) {
  return MatrixView<double>::csr(std::span(X.outerIndexPtr(), X.rows() + 1),
                                 std::span(X.innerIndexPtr(), X.nonZeros()),
                                 std::span(X.valuePtr(), X.nonZeros()), X.cols());
}

/// The worst error in the Lasso's conditions, for residuals that are already divided by n.
double worst_error(const Dense& X, const Dense& residuals, const Dense& coefs, double alpha) {
  const Eigen::ArrayXXd gradient = residuals.transpose() * X;
  const double of_features =
      (coefs.array() != 0)
          .select((gradient - alpha * coefs.array().sign()).abs(), gradient.abs() - alpha)
          .maxCoeff();
  return std::max(of_features, std::abs(residuals.sum()));
}

TEST(Regression, IsOptimalUnderEitherLossOnTallAndWideTables) {
  const std::vector<Index> train = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  const std::vector<Index> test = {12, 13, 14};
  const std::array splits = {Split{train, test}};
  for (const Dense& X : {mixed_table(203, 13), mixed_table(41, 90)}) {
    for (const Loss loss : {Loss::Squared, Loss::Logistic}) {
      const bool is_logistic = loss == Loss::Logistic;
      const Dense y =
          is_logistic ? Dense((target_for(X).array() > 0).cast<double>()) : target_for(X);
      const Sparse stored = X.sparseView();
      const auto regression = Regression::of({rows_of(stored), view(y)}, {.loss = loss});
      std::vector<double> alphas = {regression->largest_alpha()};
      while (alphas.size() < 30) alphas.push_back(0.85 * alphas.back());
      const LinearFits fits = regression->path(alphas, 1, splits);
      const Dense coefs = dense(fits.coefs);
      EXPECT_TRUE(coefs.row(0).isZero(0));
      EXPECT_EQ(fits.held_out_losses.size(), alphas.size());
      for (Index i = 0; i < coefs.rows(); ++i) {
        Eigen::ArrayXXd expected = (X * coefs.row(i).transpose()).array() + fits.intercepts[i];
        if (is_logistic) expected = 1 / (1 + (-expected).exp());
        EXPECT_LE(worst_error(X, (y.array() - expected) / X.rows(), coefs.row(i), alphas[i]), 1e-9);
        EXPECT_EQ(fits.coefs.status[i], Status::Solved);
      }
    }
  }
}

TEST(Regression, ProvesGroupsOfSeveralClassesAndTargets) {
  const Dense X = mixed_table(60, 24);
  const Dense classes =
      Dense::NullaryExpr(60, 1, [](Index i) { return static_cast<double>(i % 3); });
  const Dense targets = gaussian(60, 3);
  std::vector<std::int32_t> groups;
  for (std::int32_t j = 0; j < 24; ++j) groups.push_back(j % 8);
  for (const Loss loss : {Loss::Squared, Loss::Logistic}) {
    const auto regression =
        Regression::of({view(X), view(loss == Loss::Squared ? targets : classes)},
                       {.loss = loss, .feature_groups = groups});
    const double top = regression->largest_alpha();
    const LinearFits fits = regression->path(std::array{top, top / 1.1, top / 100});
    EXPECT_EQ(describe_shortfalls(count_statuses(fits.coefs.status)), "");
    EXPECT_EQ(fits.coefs.indptr[1], 0);
    EXPECT_GT(fits.losses[0], fits.losses[1]);
    EXPECT_GT(fits.losses[1], fits.losses[2]);
  }
}

TEST(Regression, InfinitePenaltyWeightEqualsRemovedColumn) {
  const Dense X = mixed_table(50, 6);
  const Dense y = target_for(X);
  const Dense remaining = X.rightCols(5);
  std::vector<double> weights(6, 1);
  weights[0] = std::numeric_limits<double>::infinity();
  const std::array alphas = {0.1, 0.0};
  const Dense actual =
      dense(Regression::of({view(X), view(y)}, {.penalty_weights = weights})->path(alphas).coefs);
  const Dense expected = dense(Regression::of({view(remaining), view(y)})->path(alphas).coefs);
  EXPECT_TRUE(actual.col(0).isZero(0));
  EXPECT_LE((actual.rightCols(5) - expected).norm(), 1e-10);
}

TEST(Regression, FindsTheBestPair) {
  const Dense X = mixed_table(50, 14);
  const Dense y = target_for(X);
  double least = y.squaredNorm();
  for (Index j = 0; j < X.cols(); ++j) {
    for (Index k = 0; k < j; ++k) {
      const Dense pair = X(Eigen::indexing::all, std::array{j, k});
      least = std::min(least, (y - pair *
                                       ((pair.transpose() * pair).topLeftCorner<2, 2>() +
                                        1e-30 * Eigen::Matrix2d::Identity())
                                           .inverse() *
                                       pair.transpose() * y)
                                  .squaredNorm());
    }
  }
  const LinearFits fits =
      Regression::of({view(X), view(y)}, {.fit_intercept = false})->subsets({.max_size = 9});
  EXPECT_TRUE(fits.is_exhaustive);
  EXPECT_NEAR(fits.losses[2] * 50, least, 1e-12);
}

TEST(Regression, RefusesBadArguments) {
  const Dense X = mixed_table(20, 8);
  const Dense y = target_for(X);
  EXPECT_THROW(Regression::of({view(X), view(y)}, {.loss = Loss::Logistic}), std::invalid_argument);
  EXPECT_THROW(Regression::of({.X = view(X), .y = view(y), .is_transposed = true}),
               std::invalid_argument);
  const auto regression = Regression::of({view(X), view(y)});
  const std::array<Index, 1> outside = {20};
  EXPECT_THROW(regression->path(std::array{1.0}, 1, std::array{Split{outside, outside}}),
               std::invalid_argument);
  EXPECT_THROW(regression->path(std::array{1.0, 2.0}), std::invalid_argument);
}

}  // namespace
}  // namespace sparsecode
