#include "support.hpp"

namespace sparsecode {
namespace {

template <class T>
class Coding : public testing::Test {
 protected:
  static constexpr double kTolerance = sizeof(T) == 4 ? 1e-4 : 1e-9;

  /// Ordinary atoms, many of them, and ones with duplicates, twins and a zero.
  static std::vector<Dense> dictionaries() {
    Dense awkward = gaussian(37, 19);
    awkward.row(1) = -awkward.row(0);
    awkward.row(2) =
        (awkward.row(3) + 1e-6 * awkward.row(4)).template cast<float>().template cast<double>();
    awkward.row(5).setZero();
    return {gaussian(45, 19), gaussian(1100, 19), awkward};
  }

  Dense signals_ = gaussian(21, 19);
};
TYPED_TEST_SUITE(Coding, Precisions);

TYPED_TEST(Coding, EveryLassoSolverMeetsTheOptimalityConditions) {
  using enum LassoSolver;
  for (const Dense& atoms : this->dictionaries()) {
    for (const LassoSolver solver : {Auto, Lars, Cd, Fista}) {
      for (const auto& [alpha, l2] : {std::pair{0.1, 0.0}, {1e-5, 0.0}, {0.05, 0.5}}) {
        const auto codes = encode_as<TypeParam>(this->signals_.topRows(5), atoms,
                                                Lasso{.alpha = alpha, .l2 = l2, .solver = solver});
        EXPECT_LE(violation(this->signals_.topRows(5), atoms, dense(codes), alpha, l2),
                  this->kTolerance);
      }
    }
  }
}

TYPED_TEST(Coding, APursuitLeavesAResidualOrthogonalToItsAtoms) {
  for (const Dense& atoms : this->dictionaries()) {
    for (const Coder& coder :
         std::vector<Coder>{Omp{6}, Omp{40}, LsOmp{6}, Omp{.n_nonzero = 6, .positive = true}}) {
      const Dense codes = dense(encode_as<TypeParam>(this->signals_, atoms, coder));
      const Dense pulls = (this->signals_ - codes * atoms) * atoms.transpose();
      EXPECT_GE((codes.array() != 0).rowwise().count().minCoeff(), 6);
      EXPECT_LE((codes.array() != 0).select(pulls.cwiseAbs(), 0.0).maxCoeff(),
                this->kTolerance * codes.cwiseAbs().maxCoeff());
    }
  }
}

TYPED_TEST(Coding, DenseCodesOverFewAtomsMeetTheOptimalityConditions) {
  using Rows = Eigen::Matrix<TypeParam, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  for (const auto& [n_atoms, n_features] : {std::pair{2, 3}, {3, 19}, {4, 3}, {13, 7}, {17, 5}}) {
    const Rows signals = gaussian(601, n_features).template cast<TypeParam>();
    const Rows atoms = gaussian(n_atoms, n_features).template cast<TypeParam>();
    const Dictionary<TypeParam> dictionary(view(atoms));
    Rows codes(signals.rows(), n_atoms);
    const std::span room(codes.data(), codes.size());
    const auto statuses = encode_dense(view(signals), dictionary, Lasso{0.05}, room);
    EXPECT_EQ(describe_shortfalls(count_statuses(statuses)), "");
    EXPECT_LE(violation(signals.template cast<double>(), atoms.template cast<double>(),
                        codes.template cast<double>(), 0.05),
              this->kTolerance);
    EXPECT_EQ(dense(encode(view(signals), dictionary, Lasso{0.05})), codes.template cast<double>());
    EXPECT_THROW(encode_dense(view(signals), dictionary, Lasso{}, room.subspan(1)),
                 std::invalid_argument);
  }
}

TYPED_TEST(Coding, ExactFitsAreExact) {
  const Dense atoms = gaussian(45, 19);
  for (const Coder& coder : std::vector<Coder>{BasisPursuit{}, Focuss{}, Ridge{0}, Lars{19}}) {
    EXPECT_LE(
        (dense(encode_as<TypeParam>(this->signals_, atoms, coder)) * atoms - this->signals_).norm(),
        10 * this->kTolerance);
  }
  const Dense codes =
      dense(encode_as<TypeParam>(this->signals_, atoms, BasisPursuit{}, {.identity_block = true}));
  EXPECT_LE((codes.leftCols(45) * atoms + codes.rightCols(19) - this->signals_).norm(),
            this->kTolerance);
}

TYPED_TEST(Coding, AdmmCodesAreApproximateAndExactOnesSolved) {
  const Dense atoms = gaussian(45, 19);
  for (const auto& [solver, expected] : {std::pair(BasisPursuitSolver::Admm, Status::Approximate),
                                         std::pair(BasisPursuitSolver::Exact, Status::Solved)}) {
    const auto codes = encode_as<TypeParam>(this->signals_, atoms, BasisPursuit{.solver = solver},
                                            {.identity_block = true});
    EXPECT_EQ(std::ranges::count(codes.status, expected), this->signals_.rows());
    EXPECT_EQ(describe_shortfalls(count_statuses(codes.status)), "");
  }
}

TYPED_TEST(Coding, NoiseOverDecaysIsReportedAndNoWorseThanZero) {
  const auto decay = [](Index atom, Index time) {
    return static_cast<float>(std::exp(-time / std::pow(1.15, atom)));
  };
  const Dense atoms = Eigen::MatrixXf::NullaryExpr(45, 37, decay).template cast<double>();
  const Dense signals = gaussian(3, 37);
  for (const Coder& coder :
       std::vector<Coder>{Lasso{0.0}, Lasso{0.0, 1e-40}, Ridge{0}, BasisPursuit{}, Focuss{}}) {
    const auto codes = encode_as<TypeParam>(signals, atoms, coder);
    EXPECT_EQ(std::ranges::count(codes.status, Status::Solved), 0);
    EXPECT_LT((dense(codes) * atoms - signals).rowwise().norm().maxCoeff(), 1);
  }
  for (const Coder& coder : std::vector<Coder>{LsOmp{30}, Lars{12}, Lasso{1e-9, 1e-12}}) {
    const Dense codes = dense(encode_as<TypeParam>(signals, atoms, coder));
    EXPECT_LT((codes * atoms - signals).rowwise().norm().maxCoeff(), 1);
  }
}

TYPED_TEST(Coding, LocalCodesSumToOneAroundTheNearestAtom) {
  const Dense atoms = gaussian(133, 19);
  for (const Coder& coder : std::vector<Coder>{Vq{}, Llc{}, Llc{30, 0}, ExactLlc{}}) {
    const Dense codes = dense(encode_as<TypeParam>(this->signals_, atoms, coder));
    EXPECT_TRUE(codes.rowwise().sum().isOnes(this->kTolerance));
    Index nearest = 0;
    (atoms.rowwise() - this->signals_.row(0)).rowwise().norm().minCoeff(&nearest);
    EXPECT_NE(codes(0, nearest), 0);
  }
}

TYPED_TEST(Coding, AMaskIsTheSameAsDroppingFeatures) {
  const Dense atoms = gaussian(45, 19);
  const Restrictions masked{MatrixView<bool>(
      [](Index, bool* out) { std::fill_n(std::fill_n(out, 12, true), 7, false); }, 21, 19)};
  for (const Coder& coder : std::vector<Coder>{Mp{5}, Omp{5}, LsOmp{5}, Lasso{}}) {
    const Dense expected =
        dense(encode_as<TypeParam>(this->signals_.leftCols(12), atoms.leftCols(12), coder));
    EXPECT_LE((dense(encode_as<TypeParam>(this->signals_, atoms, coder, masked)) - expected).norm(),
              10 * this->kTolerance);
  }
}

TYPED_TEST(Coding, ThreadsChangeNoBit) {
  const Dense signals = gaussian(500, 70);
  const Dense atoms = gaussian(210, 70);
  for (const Coder& coder : std::vector<Coder>{Omp{}, Lasso{0.2}, Llc{}, Threshold{}, Triangle{}}) {
    const auto expected = encode_as<TypeParam>(signals, atoms, coder, {}, {.n_threads = 1});
    for (const int n_threads : {2, 3, 8}) {
      const auto codes = encode_as<TypeParam>(signals, atoms, coder, {}, {.n_threads = n_threads});
      EXPECT_TRUE(codes.indptr == expected.indptr && codes.indices == expected.indices &&
                  codes.values == expected.values);
    }
  }
}

// With no threshold the code is the packed product, which is built on Eigen's insides.
TYPED_TEST(Coding, ThePackedProductIsEigensPublicOne) {
  for (const Index n_features : {1, 19, 256, 257, 600}) {
    for (const Index n_atoms : {1, 23, 24, 49, 100}) {
      const Dense atoms = gaussian(n_atoms, n_features);
      const Dense signals = gaussian(37, n_features);
      const Dense products = dense(encode_as<TypeParam>(signals, atoms, Threshold{0}));
      EXPECT_LE((products - signals * atoms.transpose()).cwiseAbs().maxCoeff(),
                16 * std::numeric_limits<TypeParam>::epsilon());
    }
  }
}

TEST(Encode, TakesPointersOrEigenTypes) {
  const std::vector<float> x = {3, 0.5F};
  const std::vector<float> d = {1, 0, 0, 1};
  const Dictionary<float> dictionary({d.data(), d.size() / 2, 2});
  const auto codes = encode({x.data(), 1, x.size()}, dictionary, Lasso{.alpha = 1.0});
  EXPECT_EQ(dense(codes), Eigen::RowVector2d(2, 0));
  EXPECT_EQ(
      encode(Eigen::RowVector2d(3, 0.5), Dense::Identity(2, 2), Lasso{.alpha = 1.0}).toDense(),
      dense(codes));
}

TEST(Encode, ReportsAnIterationLimit) {
  EXPECT_EQ(encode_as<double>(gaussian(1, 9), gaussian(30, 9), Lasso{.alpha = 0.01, .max_iter = 1})
                .status[0],
            Status::IterationLimit);
}

TEST(Encode, CarriesErrorsOutOfItsThreads) {
  Dense signals = gaussian(500, 9);
  signals(400, 3) = std::nan("");
  EXPECT_THROW(encode_as<float>(signals, gaussian(30, 9), Omp{}, {}, {.n_threads = 3}),
               std::invalid_argument);
  EXPECT_THROW(encode_as<float>(gaussian(5, 8), gaussian(30, 9), Omp{}), std::invalid_argument);
  EXPECT_THROW(encode_as<float>(gaussian(5, 9), gaussian(30, 9), Lasso{-1.0}),
               std::invalid_argument);
}

TEST(Encode, StopsWhenTheCallbackSaysSo) {
  const Dense atoms = gaussian(60, 20);
  const MatrixView<double> endless([](Index, double* out) { std::fill_n(out, 20, 1); }, 10'000'000,
                                   20);
  const Execution cancel{.n_threads = 2, .progress = [](double) { return false; }};
  EXPECT_THROW(encode(endless, Dictionary<double>(view(atoms)), Focuss{}, {}, cancel), Cancelled);
}

TEST(Paths, AreOptimalAtEveryPoint) {
  for (const Dense& atoms : {gaussian(12, 30), gaussian(400, 30)}) {
    const Dense signal = gaussian(1, 30);
    const Dictionary<double> dictionary(view(atoms));
    const Path path = exact_path({signal.data(), 30}, dictionary);
    const std::vector<double> l2s(path.alphas.size(), 0.1);
    const Dense knots = dense(path.codes);
    const Dense lassos = dense(
        grid_path({signal.data(), 30}, dictionary, path.alphas, std::vector<double>(l2s.size())));
    const Dense nets = dense(grid_path({signal.data(), 30}, dictionary, path.alphas, l2s));
    for (Index i = 0; i < knots.rows(); ++i) {
      EXPECT_LE(violation(signal, atoms, knots.row(i), path.alphas[i]), 1e-9);
      EXPECT_LE(violation(signal, atoms, lassos.row(i), path.alphas[i]), 1e-9);
      EXPECT_LE(violation(signal, atoms, nets.row(i), path.alphas[i], 0.1), 1e-9);
    }
  }
}

}  // namespace
}  // namespace sparsecode
