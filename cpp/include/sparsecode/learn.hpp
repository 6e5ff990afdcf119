// Dictionary learning. Every learner alternates: code the signals, then update the atoms.
#pragma once

#include <limits>
#include <numeric>
#include <vector>

#include "sparsecode/encode.hpp"

namespace sparsecode {

/// As a batch size or an iteration count, selects the value that plan_batches() returns.
inline constexpr Index kAutomatic = std::numeric_limits<Index>::min();

/// K-SVD (Aharon, Elad and Bruckstein, 2006): refits each atom in turn, with its coefficients, to
/// the error that is left without it. It holds a residual and a code for every signal of an
/// iteration.
struct Ksvd {
  enum class Update : std::uint8_t {
    /// The leading singular pair.
    Svd,
    /// One power step towards it (Rubinstein, Zibulevsky and Elad, 2008).
    Approx,
  };
  Coder coder = Omp{};
  Update update = Update::Svd;
  /// Each iteration draws this many signals, and an atom is held back by its use in earlier ones.
  /// Without it, or if the signals fit in one batch, each takes all of them.
  std::optional<Index> batch_size = std::nullopt;
  SPARSECODE_OPTIONS("KSVD", coder, update, batch_size)
};
constexpr auto names_of(Ksvd::Update /*any*/) { return std::array{"svd", "approx"}; }

/// The method of optimal directions (Engan, Aase and Husøy, 1999): least squares for all atoms.
struct Mod {
  Coder coder = Omp{};
  SPARSECODE_OPTIONS("MOD", coder)
};

/// Atoms of norm at most 1, by block coordinate descent (Mairal, Bach, Ponce and Sapiro, 2010).
struct DictionaryLearning {
  Coder coder = Lasso{};
  /// Each iteration draws this many signals. Without it, or if the signals fit in one batch, each
  /// alternates over all of them.
  std::optional<Index> batch_size = kAutomatic;
  bool positive_atoms = false;
  SPARSECODE_OPTIONS("DictionaryLearning", coder, batch_size, positive_atoms)
};

/// Gain-shape k-means with damped updates (Coates and Ng, 2012). Codes are Omp with one atom.
struct SphericalKMeans {
  SPARSECODE_OPTIONS("SphericalKMeans")
};

/// Lloyd's algorithm. Codes are Vq.
struct KMeans {
  SPARSECODE_OPTIONS("KMeans")
};

/// Archetypal analysis (Cutler and Breiman, 1994): atoms are convex combinations of the signals,
/// and codes are Nnls that sum to one. It needs the signals themselves, and cannot learn from sums.
/// With Start::Spread, a fit moves to vertices of the signals' hull if those lower the objective.
struct Archetypes {
  SPARSECODE_OPTIONS("Archetypes")
};

using Learner = std::variant<Ksvd, Mod, DictionaryLearning, SphericalKMeans, KMeans, Archetypes>;

/// What an atom update needs to know of some signals and their codes C. Its size depends on the
/// dictionary alone, and the sums of parts add up to the sums of the whole.
struct SPARSECODE_API Sums {
  /// CᵀC, row-major. For the k-means learners, only its diagonal.
  std::vector<double> code_products = {};
  /// CᵀX, one row an atom.
  std::vector<double> signal_products = {};
  /// Atoms that would serve the worst-fitted signals, one a row. They replace useless ones.
  std::vector<double> candidates = {};
  /// Those signals' squared errors, largest first.
  std::vector<double> candidate_errors = {};
  double objective = 0;
  double squared_norm = 0;
  Index n_nonzero = 0;
  StatusCounts outcomes = {};
  /// Each atom's sum of squared coefficients, where a fit in batches keeps no products.
  std::vector<double> usage = {};
  SPARSECODE_FIELDS(code_products, signal_products, candidates, candidate_errors, objective,
                    squared_norm, n_nonzero, outcomes, usage)

  [[nodiscard]] Index n_samples() const { return std::reduce(outcomes.begin(), outcomes.end()); }
  void add(const Sums& other, Index n_atoms);
};

/// A fit, whole: learning that starts from a copy goes on exactly as the original would have.
template <class T>
struct Fit {
  Index n_atoms = 0;
  /// Row-major. Leave it empty to start from the data, or fill it for a warm start. Unless learning
  /// is online, it gets the best atoms that the fit has seen.
  std::vector<T> atoms = {};
  /// For each iteration, the mean of ½‖r‖² plus the coder's penalty, before the atoms moved.
  std::vector<double> history = {};
  /// For each iteration, the mean number of non-zeros in a code.
  std::vector<double> sparsity = {};
  /// The counts cover the whole fit. The products are kept by the learners that take streams.
  Sums sums = {};
  /// Where learning has moved on to atoms that have not proved better, these, and the cost of
  /// `atoms`, which they must beat. They are dropped if that cost no longer holds.
  std::vector<T> trial_atoms = {};
  double least_cost = 0;
  /// Whether the last iteration met Training::tol.
  bool has_settled = false;
  /// Where the loop extrapolates: the atoms of the iteration before, and what share of the move
  /// since then it will add.
  std::vector<T> previous_atoms = {};
  double momentum = 0;
  /// For Archetypes, the rows of the signals that the atoms are combinations of.
  std::vector<Index> hull_rows = {};
  SPARSECODE_FIELDS(n_atoms, atoms, history, sparsity, sums, trial_atoms, least_cost, has_settled,
                    previous_atoms, momentum, hull_rows)

  [[nodiscard]] MatrixView<T> view() const {
    return {atoms.data(), n_atoms, std::ssize(atoms) / n_atoms};
  }
};

enum class Start : std::uint8_t {
  /// Signals drawn at random.
  Samples,
  /// Signals drawn far apart, by k-means++ (Arthur and Vassilvitskii, 2007).
  Spread,
  /// Gaussian noise.
  Noise,
};
constexpr auto names_of(Start /*any*/) { return std::array{"samples", "k-means++", "random"}; }

template <class T>
struct Training {
  /// Learning stops when the fit's history is this long.
  Index n_iter = kAutomatic;
  /// It also stops once an iteration changes the objective and the sparsity by less than this
  /// fraction.
  double tol = 1e-4;
  std::uint64_t seed = 0;
  Start start = Start::Spread;
  /// Treats the signals as one more batch of an online fit, for the learners that can.
  bool is_partial = false;
  /// True where a value of the signals is known. For Ksvd.
  MatrixView<bool> observed = {};
  /// Called after each iteration. Returning false ends the fit there.
  std::function<bool(const Fit<T>&)> callback = nullptr;
  /// For data that lives elsewhere: returns summarise() of it, or of one batch. The signals given
  /// to learn() then only start the atoms, and K-SVD refits atoms but not their coefficients.
  std::function<Sums(const Fit<T>&)> remote_sums = nullptr;
  /// The number of restarts, of which the one with the lowest objective is returned. Restart i uses
  /// `seed + i`. A fit that already has atoms, or that is partial, runs once.
  Index n_init = 1;
};

/// Goes on from `fit`: `learn(signals, Ksvd{}, Fit<float>{.n_atoms = 256})`.
template <class T>
SPARSECODE_API Fit<T> learn(const std::type_identity_t<MatrixView<T>>& signals,
                            const Learner& learner, Fit<T> fit, const Training<T>& training = {},
                            const Execution& execution = {});

struct BatchPlan {
  /// Empty for full batches: every iteration codes all of the signals.
  std::optional<Index> batch_size;
  /// The default iteration count. Online, it visits every signal.
  Index n_iter;
};

/// Returns how learn() batches `n_samples` signals, of which `signals` is all or a sample.
/// `n_samples` is empty for a stream.
///
/// Signals that fit in one batch are learnt in full batches. An automatic batch size is 512, or
/// full batches for up to 2,048 signals and for Nnls, with which online updates converge too
/// slowly. With any other coder, DictionaryLearning stays online if there are extreme outliers,
/// whose weight only online updates limit.
template <class T>
SPARSECODE_API BatchPlan plan_batches(const Learner& learner, std::optional<Index> n_samples,
                                      const MatrixView<T>& signals,
                                      const Execution& execution = {});

/// Returns the rows of the online batch that follows `n_visited` signals. No row is repeated before
/// all have been visited.
SPARSECODE_API std::vector<Index> select_batch_rows(Index n_samples, Index batch_size,
                                                    Index n_visited, std::uint64_t seed);

struct SampleScores {
  /// For each signal, −(½‖r‖² + the coder's penalty). Its mean is minus Fit::history's quantity.
  std::vector<double> values = {};
  StatusCounts outcomes = {};

  [[nodiscard]] double mean() const {
    return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  }
};

/// Codes the signals, and returns minus the coder's objective for each. Where `observed` is false,
/// values are ignored.
template <class T>
SPARSECODE_API SampleScores score_samples(const std::type_identity_t<MatrixView<T>>& signals,
                                          const Dictionary<T>& dictionary, const Coder& coder,
                                          const MatrixView<bool>& observed = {},
                                          const Execution& execution = {});

/// Codes the signals by the learner's coder, and returns what its update needs.
template <class T>
SPARSECODE_API Sums summarise(const std::type_identity_t<MatrixView<T>>& signals,
                              const Dictionary<T>& dictionary, const Learner& learner,
                              const Execution& execution = {});

/// The learner's update alone, as if `sums` covered all the data. The atoms are first brought to
/// the norm and sign that the learner keeps. Returns the new ones, row-major.
template <class T>
SPARSECODE_API std::vector<T> update_atoms(const MatrixView<T>& atoms, const Sums& sums,
                                           const Learner& learner, const Execution& execution = {});

/// The sorted rows that a start is drawn from. Starting from those alone gives the same atoms.
SPARSECODE_API std::vector<Index> starting_rows(Index n_samples, Index n_atoms, std::uint64_t seed);

template <class T>
struct SparseComponents {
  /// Its atoms are the columns of U.
  Fit<T> scores;
  /// Vᵀ, one row a feature.
  Codes<T> loadings;
};

/// Sparse PCA: min ½‖X − UV‖² + alpha·‖V‖₁ for centred X, with U's columns of norm at most 1.
/// It goes on from `scores`. `features` is Xᵀ, or any matrix whose rows have the same inner
/// products.
template <class T>
SPARSECODE_API SparseComponents<T> sparse_components(
    const std::type_identity_t<MatrixView<T>>& features, double alpha, Fit<T> scores,
    const Training<T>& training = {}, const Execution& execution = {});

/// The same for signals, which it centres, from a start near their principal components.
/// Returns the loadings.
template <class T>
SPARSECODE_API Codes<T> sparse_pca(const MatrixView<T>& signals, Index n_components, double alpha,
                                   const Training<T>& training = {},
                                   const Execution& execution = {});

}  // namespace sparsecode
