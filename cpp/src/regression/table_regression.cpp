#include "regression/table_regression.hpp"

#include "regression/folds.hpp"
#include "regression/routes.hpp"
#include "regression/score_statistic.hpp"
#include "regression/subsets/subsets.hpp"
#include "solvers/table/table_solver.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

class TableRegression final : public Regression {
 public:
  TableRegression(const RegressionData& data, const RegressionOptions& options, Team& team)
      : problem_(data, options, team), samples_(problem_.samples), folds_(samples_) {}

  double largest_alpha(const Execution& execution) override {
    Team team(execution);
    return alpha_of(TableSolver(samples_, problem_.penalty, {}, team).largest_l1());
  }

  LinearFits path(std::span<const double> alphas, double l1_ratio, std::span<const Split> splits,
                  const Execution& execution) override {
    if (alphas.empty() || !std::ranges::is_sorted(alphas, std::greater()))
      reject("alphas must be one or more, and descend");
    for (const double alpha : alphas) require_non_negative("alphas", alpha);
    if (!(l1_ratio >= 0 && l1_ratio <= 1)) reject("l1_ratio must be from 0 to 1, got ", l1_ratio);
    Team team(execution);
    // One fit takes a few dozen passes, which is what the Gram matrix of this many features costs.
    constexpr Index kFewFeatures = 200;
    if (folds_.is_tall() &&
        (alphas.size() > 1 || alphas[0] == 0 || samples_.n_features() <= kFewFeatures))
      folds_.compress(team);
    if (alphas[0] > last_alpha_ || last_fits_.size() != splits.size() + 1)
      last_fits_.assign(splits.size() + 1, {});
    last_alpha_ = alphas.back();
    LinearFits fits = on_folds(folds_, splits, team, [&](const FoldTask& task) {
      fit_path(task.problem, task.samples, alphas, l1_ratio, task.start, team, task.take);
    });
    fits.alphas.assign(alphas.begin(), alphas.end());
    return fits;
  }

  LinearFits knots(PathKind kind, const Execution& execution) override {
    require_plain("knots");
    Team team(execution);
    if (folds_.is_tall()) folds_.compress(team);
    std::vector<double> l1s;
    last_fits_.assign(1, {});
    LinearFits fits = on_folds(folds_, {}, team, [&](const FoldTask& task) {
      l1s = fit_knots(task.problem, task.samples, kind, team, task.take);
    });
    for (const double l1 : l1s) fits.alphas.push_back(alpha_of(l1));
    return fits;
  }

  LinearFits subsets(const SubsetOptions& options, std::span<const Split> splits,
                     const Execution& execution) override {
    require_plain("subsets");
    if (options.max_size < 0 || options.max_size > samples_.n_features())
      reject("max_size must be from 0 to the ", samples_.n_features(), " features, got ",
             options.max_size);
    if (!options.ceilings.empty() && length(options.ceilings) != options.max_size + 1)
      reject("ceilings has ", options.ceilings.size(),
             " values; it must have one for each size from 0");
    Team team(execution);
    Folds uncompressed(samples_);
    const bool compresses = folds_.is_tall() && repays_compression(samples_, options.max_size);
    if (compresses) folds_.compress(team);
    bool is_exhaustive = false;
    last_fits_.assign(splits.size() + 1, {});
    const Folds& folds = compresses ? folds_ : uncompressed;
    LinearFits fits = on_folds(folds, splits, team, [&](const FoldTask& task) {
      std::vector<double> ceilings(options.ceilings.begin(), options.ceilings.end());
      for (double& ceiling : ceilings) ceiling /= problem_.mean_loss(0.5, task.samples);
      const CentredColumns columns(task.samples, task.problem.scales, team);
      const bool is_complete = fit_subsets(columns, {options.max_size, ceilings}, task.take);
      if (task.index == 0) is_exhaustive = is_complete;
    });
    fits.is_exhaustive = is_exhaustive;
    return fits;
  }

  double least_loss(const Execution& execution) override {
    Team team(execution);
    const Samples& own = folds_.whole().to_fit();
    double total = own.error_left_out / 2;
    if (!folds_.whole().compressed || problem_.penalty.groups.positive) {
      total = total_loss(own,
                         scores_of(own, estimate_unpenalized_fit(problem_, own, last_fit(), team)));
    }
    return problem_.mean_loss(total, own);
  }

  double largest_score_statistic(const Execution& execution) override {
    const Team team(execution);
    return compute_max_score_statistic(problem_, last_fit(), ScoreVariance::Sandwich);
  }

  double compute_null_score_statistic(const Execution& execution) override {
    Team team(execution);
    return compute_max_score_statistic(problem_, fit_null_model(team), ScoreVariance::Conservative);
  }

  double compute_null_p_value(Index permutation_count, const Execution& execution) override {
    require_at_least("permutation_count", permutation_count, 1);
    Team team(execution);
    return compute_permutation_p_value(problem_, fit_null_model(team), permutation_count);
  }

  std::vector<double> spreads() override {
    const auto spread = [&](const Column& column) {
      return samples_.norm_about(samples_.centre_of(column), column) /
             std::sqrt(samples_.total_weight);
    };
    std::vector<double> found;
    found.reserve(samples_.n_features() + samples_.n_outputs());
    for (Index j = 0; j < samples_.n_features(); ++j)
      found.push_back(spread((*samples_.table)[j]) / problem_.scales[j]);
    for (Index k = 0; k < samples_.n_outputs(); ++k)
      found.push_back(spread(samples_.target(k)) * problem_.target_scale);
    return found;
  }

  ReducedProblem reduced(std::span<const std::int32_t> features,
                         const Execution& execution) override {
    Team team(execution);
    if (folds_.is_tall()) folds_.compress(team);
    const Samples& own = folds_.whole().to_fit();
    ReducedProblem found;
    found.loss_left_out = problem_.mean_loss(own.error_left_out / 2, own);
    Array<double> roots(own.n_rows());
    for (Index i = 0; i < own.n_rows(); ++i)
      roots[i] = std::sqrt(own.weights[i] / own.total_weight);
    Array<double> row(own.n_rows());
    const auto append = [&](const Column& column, double factor) {
      const double centre = own.centre_of(column);
      write_centred(column, centre, roots, own.norm_about(centre, column) > 0 ? factor : 0,
                    row.data());
      found.columns.insert(found.columns.end(), row.data(), row.data() + own.n_rows());
    };
    for (const Atom j : features) {
      if (j < 0 || j >= own.n_features())
        reject("features has ", j, ", but there are ", own.n_features());
      append((*own.table)[j], 1 / problem_.scales[j]);
      found.units.push_back(problem_.scales[j] / (*samples_.table)[j].factor);
    }
    for (Index k = 0; k < own.n_outputs(); ++k) append(own.target(k), problem_.target_scale);
    return found;
  }

 private:
  /// The fits to make on one fold. Index 0 is all samples, and the splits follow.
  struct FoldTask {
    Index index;
    const ScaledProblem& problem;
    const Samples& samples;
    LinearFit start;
    TakeFit take;
  };

  LinearFits on_folds(const Folds& folds, std::span<const Split> splits, Team& team,
                      const std::function<void(const FoldTask&)>& run_task) {
    LinearFits fits;
    std::vector<std::vector<std::pair<double, Status>>> outcomes(splits.size() + 1);
    const auto record_fit = [&](Index index, const Fold& fold, LinearFit fit) {
      if (fold.compressed) fold.compressed->restore_intercepts(fit);
      const double total = total_loss(fold.to_score(), scores_of(fold.to_score(), fit));
      outcomes[index].emplace_back(problem_.mean_loss(total, fold.to_score()), fit.status);
      if (index == 0) problem_.append(fit, fits);
      last_fits_[index] = std::move(fit);
    };
    team.for_each(length(outcomes), [&](Index index, int /*thread*/) {
      if (index == 0) {
        run_task({index, problem_, folds.whole().to_fit(), last_fits_[index],
                  [&](LinearFit fit) { record_fit(index, folds.whole(), std::move(fit)); }});
        return;
      }
      const Fold fold = folds.of(splits[index - 1], team);
      const ScaledProblem problem(problem_, fold);
      run_task({index, problem, problem.samples, problem.convert_from_whole(last_fits_[index]),
                [&](LinearFit fit) {
                  record_fit(index, fold, problem.convert_to_whole(std::move(fit)));
                }});
    });
    for (Index row = 0; row < fits.coefs.n_samples(); ++row) {
      for (Index number = 0; number < length(outcomes); ++number) {
        const auto [loss, status] = outcomes[number][row];
        (number == 0 ? fits.losses : fits.held_out_losses).push_back(loss);
        fits.coefs.status[row] = std::max(fits.coefs.status[row], status);
      }
    }
    return fits;
  }

  /// Fits the intercepts and the unpenalized features.
  LinearFit fit_null_model(Team& team) const {
    LinearFit null_fit{.intercepts = null_intercepts(samples_)};
    if (std::ranges::count(problem_.penalty_weights, 0) > 0) {
      const double l1 = TableSolver(samples_, problem_.penalty, {}, team).largest_l1();
      fit_path(problem_, samples_, std::array{2 * alpha_of(l1)}, 1, {}, team,
               [&](LinearFit fit) { null_fit = std::move(fit); });
    }
    return null_fit;
  }

  [[nodiscard]] LinearFit last_fit() const {
    const bool has_one =
        !last_fits_.empty() && (!samples_.has_intercept || !last_fits_[0].intercepts.empty());
    return has_one ? last_fits_[0] : LinearFit{.intercepts = null_intercepts(samples_)};
  }

  [[nodiscard]] double alpha_of(double l1) const {
    return l1 * problem_.target_scale / samples_.total_weight;
  }

  void require_plain(std::string_view job) const {
    if (samples_.loss != Loss::Squared || samples_.n_outputs() != 1 ||
        problem_.penalty.groups.positive || !problem_.penalty_weights.empty() ||
        problem_.penalty.groups.n_groups() != samples_.n_features()) {
      reject(job,
             " need the squared loss of one target, with no positive, penalty_weights or "
             "feature_groups");
    }
  }

  ScaledProblem problem_;
  const Samples& samples_;
  Folds folds_;
  /// Where each fold's path stands.
  std::vector<LinearFit> last_fits_;
  double last_alpha_ = 0;
};

}  // namespace

std::unique_ptr<Regression> make_regression(const RegressionData& data,
                                            const RegressionOptions& options, Team& team) {
  return std::make_unique<TableRegression>(data, options, team);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
