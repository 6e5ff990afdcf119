// Regularisation paths: of one signal over a dictionary, and of linear models of a table.
#pragma once

#include <span>
#include <vector>

#include "sparsecode/encode.hpp"

namespace sparsecode {

struct Path {
  /// Descending. Between two of them the code is linear in alpha.
  std::vector<double> alphas;
  /// One row for each.
  Codes<double> codes;
};

enum class PathKind : std::uint8_t {
  /// The minimisers of ½‖r‖² + alpha·‖c‖₁.
  Lasso,
  /// Least-angle regression, in which no atom leaves.
  Lars,
};

/// Every knot, from the zero code down to alpha = 0.
SPARSECODE_API Path exact_path(std::span<const double> signal, const Dictionary<double>& dictionary,
                               PathKind kind = PathKind::Lasso, const Execution& execution = {});

/// Row i minimises ½‖r‖² + alphas[i]·‖c‖₁ + ½·l2s[i]·‖c‖². Each starts from the one before, so
/// the penalties should descend.
SPARSECODE_API Codes<double> grid_path(std::span<const double> signal,
                                       const Dictionary<double>& dictionary,
                                       std::span<const double> alphas, std::span<const double> l2s,
                                       const Execution& execution = {});

enum class Loss : std::uint8_t {
  /// ½‖y − Xw − b‖². Several targets share their features.
  Squared,
  /// Multinomial past two classes. Then each class has an output, and features of its own.
  Logistic,
};

struct RegressionData {
  /// One row a sample. A sparse one must outlive the Regression.
  MatrixView<double> X;
  /// One row a sample: its targets, or its class's number from 0.
  MatrixView<double> y;
  /// One for each sample, or none. Only their ratios matter.
  std::span<const double> weights = {};
  /// X has one row a feature instead, which is quicker to read.
  bool is_transposed = false;
};

/// The objective is the mean loss, plus for each group g of features
/// alpha·weight·(l1_ratio·√size·‖w_g‖ + ½·(1 − l1_ratio)·‖w_g‖²).
struct RegressionOptions {
  Loss loss = Loss::Squared;
  bool fit_intercept = true;
  /// Penalises each coefficient times its feature's standard deviation. Each split takes that
  /// from its own training samples.
  bool standardize = false;
  bool positive = false;
  /// One for each feature, and equal within a group. By default 1. Infinity excludes a feature.
  std::span<const double> penalty_weights = {};
  /// One label for each feature. By default each is a group of its own.
  std::span<const std::int32_t> feature_groups = {};
};

/// Numbers of samples. Each side must have some weight.
struct Split {
  std::span<const Index> train;
  std::span<const Index> test;
};

/// A row of fits to all samples. A loss is a mean squared error, or a mean logistic loss.
struct LinearFits {
  /// The penalty of each, where there is one.
  std::vector<double> alphas;
  /// One row a fit: each output's coefficients in turn. A status covers the splits' fits too.
  Codes<double> coefs;
  /// One row a fit, with one for each output.
  std::vector<double> intercepts;
  std::vector<double> losses;
  /// One row a fit, with each split's loss on its test samples.
  std::vector<double> held_out_losses;
  /// For subsets: whether the search was complete, which proves them best.
  bool is_exhaustive = false;
};

struct SubsetOptions {
  Index max_size = 0;
  /// For each size from 0, the loss below which a subset is of interest. With these, the search is
  /// always complete on up to kMostProvedFeatures, if the samples are more. With none it may give
  /// up.
  std::span<const double> ceilings = {};
};

inline constexpr Index kMostProvedFeatures = 30;

/// A centred and weighted least-squares problem with the same errors as the samples give, in as few
/// rows as is safe.
struct ReducedProblem {
  /// Row-major, with one row for each feature that was asked for, and then one for each target.
  std::vector<double> columns;
  /// What turns each of those features' coefficients into one on its row.
  std::vector<double> units;
  /// What every fit's loss has beyond its squared errors here.
  double loss_left_out = 0;
};

/// Linear models of one table, dense or sparse, which is never made dense. For one thread at a
/// time.
class SPARSECODE_API Regression {
 public:
  static std::unique_ptr<Regression> of(const RegressionData& data,
                                        const RegressionOptions& options = {},
                                        const Execution& execution = {});
  virtual ~Regression() = default;

  /// The least alpha·l1_ratio under which all penalised coefficients are zero.
  virtual double largest_alpha(const Execution& execution = {}) = 0;
  /// One certified fit for each of the descending alphas. If they go on below those of the last
  /// call, so do its fits.
  virtual LinearFits path(std::span<const double> alphas, double l1_ratio = 1,
                          std::span<const Split> splits = {}, const Execution& execution = {}) = 0;
  /// The knots of the exact path, for the squared loss of one target and the default penalty.
  virtual LinearFits knots(PathKind kind = PathKind::Lasso, const Execution& execution = {}) = 0;
  /// Least squares of one target on the best subset that is found of each size, from 0.
  virtual LinearFits subsets(const SubsetOptions& options, std::span<const Split> splits = {},
                             const Execution& execution = {}) = 0;

  // For choosing alpha. Features are in the units in which they are penalised.
  /// The loss at alpha = 0.
  virtual double least_loss(const Execution& execution = {}) = 0;
  /// At the last fit of path(), the largest score statistic of any coefficient. For a feature that
  /// is only noise, that is about χ² with one degree of freedom.
  virtual double largest_score_statistic(const Execution& execution = {}) = 0;
  /// The same at the fit with no penalised feature, with a variance that is also safe for skewed
  /// errors. It tests whether any feature is more than noise.
  virtual double compute_null_score_statistic(const Execution& execution = {}) = 0;
  /// At that fit, the p-value of the largest correlation of a feature with the residuals, from
  /// seeded permutations of them. Unlike a union bound, it allows for correlated features.
  virtual double compute_null_p_value(Index permutation_count, const Execution& execution = {}) = 0;
  /// The root mean square of each centred feature, and then of each target.
  virtual std::vector<double> spreads() = 0;
  virtual ReducedProblem reduced(std::span<const std::int32_t> features,
                                 const Execution& execution = {}) = 0;
};

}  // namespace sparsecode
