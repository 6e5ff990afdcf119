#pragma once

#include "linalg/updated_qr.hpp"
#include "regression/subsets/stepwise.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// The best subset of each size, on the dropping-column tree (Hofmann, Gatu and Kontoghiorghes,
/// 2007).
///
/// A node is a list of atoms, of which the first few are fixed. Its triangular factor gives the
/// error of each leading part of the list. Child j drops the j-th free atom, and fixes those before
/// it. No subset of a list has less error than the whole list, which bounds all below it.
class BranchAndBound {
 public:
  static constexpr Index kMostAtoms = 48;

  explicit BranchAndBound(Problem<double>& problem);

  /// Improves the subsets, one for each size from 0, where one lies below that size's ceiling on
  /// the squared error. False if it gave up after that many nodes.
  bool improve(std::span<Subset> subsets, std::span<const double> ceilings, Index most_nodes);

 private:
  /// One bit for each atom.
  using Members = std::uint64_t;

  struct Node {
    /// Upper-triangular over the free atoms, with the signal's coordinates as one more column.
    double triangle[kMostAtoms][kMostAtoms + 1];
    std::array<Atom, kMostAtoms> free;
    Index n_free;
    Members fixed;
    /// Of the whole list.
    double error;
  };

  static void rotate(Node& node, Index row, Index column);
  static void drop(const Node& node, Index position, Node& child);
  static void sort_by_cost(Node& node, double* costs);
  bool visit(Index depth);
  void record(const Node& node);
  [[nodiscard]] bool could_improve(Index least_size, Index most_size, double error) const;
  [[nodiscard]] Subset fit(Members members) const;

  Problem<double>& problem_;
  /// The atoms and then the signal, in an orthonormal basis.
  Matrix<double> coordinates_;
  /// One for each depth.
  std::vector<Node> nodes_;
  // One entry for each size.
  std::vector<double> to_beat_;
  std::vector<Members> best_;
  Index nodes_left_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
