#include "support.hpp"

namespace sparsecode {
namespace {

template <class T>
class Learning : public testing::Test {
 protected:
  static std::vector<Learner> learners() {
    return {Ksvd{Omp{3}},
            Ksvd{Omp{3}, Ksvd::Update::Approx},
            Mod{Omp{3}},
            DictionaryLearning{Lasso{}, 300},
            DictionaryLearning{Lasso{}, std::nullopt, true},
            SphericalKMeans{},
            KMeans{}};
  }

  Eigen::MatrixX<T> signals_ = gaussian(600, 13).cast<T>();
};
TYPED_TEST_SUITE(Learning, Precisions);

TYPED_TEST(Learning, TheObjectiveFallsAlikeOnAnyThreads) {
  for (const Learner& learner : this->learners()) {
    const Training<TypeParam> training{.n_iter = 8, .tol = 0, .start = Start::Spread};
    const auto fit =
        learn(view(this->signals_), learner, {.n_atoms = 21}, training, {.n_threads = 1});
    ASSERT_EQ(fit.history.size(), 8);
    EXPECT_LT(fit.history.back(), 0.98 * fit.history.front());
    EXPECT_EQ(
        learn(view(this->signals_), learner, {.n_atoms = 21}, training, {.n_threads = 3}).atoms,
        fit.atoms);
  }
}

TYPED_TEST(Learning, AFitGoesOnFromItsCopy) {
  for (const Learner& learner : this->learners()) {
    const auto half =
        learn<TypeParam>(view(this->signals_), learner, {.n_atoms = 21}, {.n_iter = 3});
    EXPECT_EQ(
        learn<TypeParam>(view(this->signals_), learner, half, {.n_iter = 6}).atoms,
        learn<TypeParam>(view(this->signals_), learner, {.n_atoms = 21}, {.n_iter = 6}).atoms);
  }
}

TYPED_TEST(Learning, RestartsReturnTheSeedWithTheHighestScore) {
  const auto signals = view(this->signals_);
  std::vector<Fit<TypeParam>> fits;
  for (std::uint64_t seed = 5; seed < 9; ++seed)
    fits.push_back(
        learn<TypeParam>(signals, Mod{Omp{2}}, {.n_atoms = 8}, {.n_iter = 3, .seed = seed}));
  const auto compute_score = [&](const Fit<TypeParam>& fit) {
    return score_samples(signals, Dictionary<TypeParam>(fit.view()), Omp{2}).mean();
  };
  const Training<TypeParam> restarts{.n_iter = 3, .seed = 5, .n_init = 4};
  EXPECT_EQ(learn(signals, Mod{Omp{2}}, {.n_atoms = 8}, restarts).atoms,
            std::ranges::max(fits, {}, compute_score).atoms);
}

TYPED_TEST(Learning, SignalsThatFitInOneBatchAreLearntInFullBatches) {
  const auto learn_atoms = [&](std::optional<Index> batch_size) {
    return learn<TypeParam>(view(this->signals_), DictionaryLearning{Lasso{}, batch_size},
                            {.n_atoms = 8}, {.n_iter = 3})
        .atoms;
  };
  EXPECT_EQ(learn_atoms(600), learn_atoms(std::nullopt));
  EXPECT_EQ(learn_atoms(kAutomatic), learn_atoms(std::nullopt));
  EXPECT_NE(learn_atoms(599), learn_atoms(std::nullopt));
}

TYPED_TEST(Learning, DefaultIterationCountVisitsEverySignal) {
  const Ksvd learner{.coder = Omp{1}, .batch_size = 2};
  EXPECT_EQ(learn<TypeParam>(view(this->signals_), learner, {.n_atoms = 3}, {.tol = 0.5})
                .sums.n_samples(),
            600);
}

TEST(ScoreSamples, AreMinusTheLassoObjective) {
  const Dense signals = gaussian(300, 13);
  const Dense atoms = gaussian(21, 13);
  const Dictionary<double> dictionary(view(atoms));
  const Lasso coder{.alpha = 0.1};
  const Dense codes = encode(signals, dictionary, coder);
  const Eigen::VectorXd objectives =
      (signals - codes * atoms).rowwise().squaredNorm() / 2 + 0.1 * codes.rowwise().lpNorm<1>();
  const SampleScores scores = score_samples(view(signals), dictionary, coder);
  EXPECT_TRUE(Eigen::Map<const Eigen::VectorXd>(scores.values.data(), 300).isApprox(-objectives));
}

TEST(Sums, OfPartsAddUpToTheWhole) {
  const Dense signals = gaussian(300, 13);
  const Dense atoms = gaussian(21, 13);
  const Dictionary<double> dictionary(view(atoms));
  Sums sums = summarise(view(signals.topRows(100)), dictionary, Mod{Omp{3}});
  sums.add(summarise(view(signals.bottomRows(200)), dictionary, Mod{Omp{3}}), 21);
  const Dense codes = encode(signals, dictionary, Omp{3});
  EXPECT_TRUE(
      Eigen::Map<Dense>(sums.code_products.data(), 21, 21).isApprox(codes.transpose() * codes));
  EXPECT_TRUE(
      Eigen::Map<Dense>(sums.signal_products.data(), 13, 21).isApprox(signals.transpose() * codes));
  EXPECT_EQ(sums.candidates, summarise(view(signals), dictionary, Mod{Omp{3}}).candidates);
}

TEST(UpdateAtoms, LowersTheErrorOfTheCodesThatWereSummed) {
  const Dense signals = gaussian(300, 13);
  const Dense atoms = gaussian(21, 13);
  const Dictionary<double> dictionary(view(atoms));
  for (const auto& [learner, coder] :
       std::vector<std::pair<Learner, Coder>>{{Ksvd{Omp{3}}, Omp{3}},
                                              {DictionaryLearning{Lasso{}}, Lasso{}},
                                              {SphericalKMeans{}, Omp{1}},
                                              {KMeans{}, Vq{}}}) {
    const Dense codes = encode(signals, dictionary, coder);
    const std::vector<double> updated =
        update_atoms(view(atoms), summarise(view(signals), dictionary, learner), learner);
    const Dense better = Eigen::Map<const Dense>(updated.data(), 13, 21).transpose();
    EXPECT_LT((signals - codes * better).norm(), 0.99 * (signals - codes * atoms).norm());
  }
  EXPECT_THROW(update_atoms(view(atoms), Sums{}, Mod{}), std::invalid_argument);
}

TEST(SparsePca, FindsThePlantedFeatures) {
  Dense signals = 0.1 * gaussian(200, 12);
  signals.leftCols(3).colwise() += gaussian(1, 200).transpose().col(0) * 10;
  const Dense loadings = dense(sparse_pca(view(signals), 1, 1.0));
  EXPECT_GT(loadings.topRows(3).cwiseAbs().minCoeff(), 8);
  EXPECT_TRUE(loadings.bottomRows(9).isZero());
}

}  // namespace
}  // namespace sparsecode
