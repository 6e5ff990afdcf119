#include "support.hpp"

namespace sparsecode {
namespace {

using Plane = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Plane ramp(Index rows, Index cols) {
  return Eigen::RowVectorXf::LinSpaced(cols, 0, 1).replicate(rows, 1);
}

Plane image_of(const Overlay<float>& overlay, const Plane& like) {
  using Map = Eigen::Map<const Plane>;
  return Map(overlay.sums.data(), like.rows(), like.cols()) /
         Map(overlay.weights.data(), like.rows(), like.cols());
}

TEST(Descriptors, OfARampPointAlongIt) {
  const Plane image = ramp(21, 19);
  for (const auto kind : {GradientDescriptor::Kind::Sift, GradientDescriptor::Kind::Hog}) {
    const Buffer<float> values =
        describe(view(image), std::vector<Index>{0, 5}, std::vector<Index>{3}, {kind});
    const Eigen::Map<const Eigen::MatrixXf> cells(values.data(), 8, 32);
    EXPECT_NEAR(cells.squaredNorm(), 2, 1e-4);
    EXPECT_GT(cells.row(0).squaredNorm(), 1.5);
    EXPECT_TRUE(cells.middleRows(2, 5).isZero());
  }
  EXPECT_THROW(describe(view(image), std::vector<Index>{6}, std::vector<Index>{0}, {}),
               std::invalid_argument);
}

TEST(Pooling, SumsEachCellsCodes) {
  const Eigen::MatrixXf descriptors = gaussian(70, 5).cast<float>();
  const Eigen::MatrixXf atoms = gaussian(13, 11).cast<float>();
  const std::vector<std::int32_t> indices(70, 1);
  const Cells cells{indices, 1, 2};

  const std::vector<float> sums =
      pool_thresholded(view(descriptors), Dictionary<float>(view(atoms.leftCols(5))), 0.1, cells);
  const Eigen::ArrayXXf products = descriptors * atoms.leftCols(5).transpose();
  EXPECT_TRUE(Eigen::Map<const Plane>(sums.data(), 4, 13)
                  .row(3)
                  .isApprox((-products - 0.1F).max(0.0F).colwise().sum()));

  const std::vector<float> moments =
      pool_moments(view(descriptors), Dictionary<float>(view(atoms)), 3, cells);
  EXPECT_NEAR(Eigen::Map<const Plane>(moments.data(), 26, 11).col(10).tail(13).sum(), 70, 1e-3);

  const Eigen::MatrixXf counts = descriptors.cwiseAbs();
  EXPECT_FLOAT_EQ(histogram_intersections(view(counts), view(counts))[1],
                  counts.row(0).cwiseMin(counts.row(1)).sum());
}

TEST(Overlays, LowerTheNoise) {
  const Plane clean = ramp(37, 45);
  const Plane noisy = clean + gaussian(37, 45).array().cast<float>() * 0.3F;
  const double sigma = 0.3 / std::sqrt(45);
  const float noise = (noisy - clean).matrix().norm();
  const std::vector planes = {view(noisy)};
  const std::vector pilot = {view(clean)};
  for (const auto rule : {GroupFilter::Rule::Shrink, GroupFilter::Rule::Wiener}) {
    EXPECT_LT(
        (image_of(overlay_filtered_groups<float>(planes, pilot, {rule, sigma, 7}), clean) - clean)
            .matrix()
            .norm(),
        noise / 2);
  }
  Eigen::MatrixXf atoms = gaussian(90, 64).cast<float>();
  atoms.row(0) = Eigen::RowVectorXf::LinSpaced(8, -1, 1).replicate(1, 8);
  const auto coded = overlay_coded_patches(planes[0], {}, Dictionary<float>(view(atoms)),
                                           Omp{.max_squared_error = 1.3 * sigma * sigma}, 1);
  EXPECT_LT((image_of(coded, clean) - clean).matrix().norm(), noise / 2);
}

TEST(Overlays, GroupsAcrossFramesLowerTheNoiseOfAStaticTexture) {
  constexpr Index kFrameCount = 8;
  const Plane clean = gaussian(17, 21).array().cast<float>().replicate(kFrameCount, 1);
  const Plane noisy = clean + gaussian(17 * kFrameCount, 21).array().cast<float>() * 0.5F;
  const std::vector planes = {view(noisy)};
  const auto measure_error = [&](Index frame_radius) {
    const GroupFilter filter{.rule = GroupFilter::Rule::Shrink,
                             .sigma = 0.5 / std::sqrt(21),
                             .patch_size = 6,
                             .group_size = 8,
                             .n_frames = kFrameCount,
                             .frame_radius = frame_radius};
    return (image_of(overlay_filtered_groups<float>(planes, planes, filter), clean) - clean)
        .matrix()
        .norm();
  };
  EXPECT_LT(measure_error(7), 0.7F * measure_error(0));
  EXPECT_THROW(overlay_filtered_groups<float>(planes, planes, {.n_frames = 5}),
               std::invalid_argument);
}

}  // namespace
}  // namespace sparsecode
