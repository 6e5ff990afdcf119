#include <cmath>

#include "dispatch/engine.hpp"
#include "runtime/check.hpp"

namespace sparsecode {
namespace {

constexpr Index kMaxRadius = 1024;

template <class T>
void require_plane(const MatrixView<T>& plane, Index patch_size, Index step) {
  require_data("the image", plane);
  require_at_least("the image's shorter side", std::min(plane.rows(), plane.cols()), patch_size);
  if (step < 1 || step > patch_size)
    reject("step must be from 1 to the patch size, ", patch_size, ", got ", step);
}

}  // namespace

template <class T>
Overlay<T> overlay_coded_patches(const MatrixView<T>& plane, const MatrixView<bool>& observed,
                                 const Dictionary<T>& dictionary, const Coder& coder, Index step,
                                 const Execution& execution) {
  const auto patch_size = static_cast<Index>(std::lround(std::sqrt(dictionary.n_features())));
  if (patch_size * patch_size != dictionary.n_features())
    reject("atoms must be square patches, and have ", dictionary.n_features(), " pixels");
  require_plane(plane, patch_size, step);
  Team team(execution);
  return engine<T>().overlay_patches(plane, dictionary.prepared(), observed, coder, step, team);
}

template <class T>
Overlay<T> overlay_filtered_groups(std::span<const MatrixView<T>> noisy,
                                   std::span<const MatrixView<T>> pilot, const GroupFilter& filter,
                                   const Execution& execution) {
  require_positive("sigma", filter.sigma);
  require_at_least("group_size", filter.group_size, 1);
  for (const auto& [name, radius] : {std::pair("radius", filter.radius),
                                     {"frame_radius", filter.frame_radius},
                                     {"motion_radius", filter.motion_radius}}) {
    if (radius < 0 || radius > kMaxRadius)
      reject(name, " must be from 0 to ", kMaxRadius, ", got ", radius);
  }
  require_at_least("n_frames", filter.n_frames, 1);
  if (noisy.empty() || noisy.size() != pilot.size())
    reject("noisy and pilot must have the same number of planes, and at least one");
  for (const auto planes : {noisy, pilot}) {
    for (const MatrixView<T>& plane : planes) {
      require_plane(plane, filter.patch_size, filter.step);
      if (plane.rows() != noisy[0].rows() || plane.cols() != noisy[0].cols())
        reject("all planes of noisy and pilot must have the same shape");
    }
  }
  if (noisy[0].rows() % filter.n_frames != 0)
    reject("the planes have ", noisy[0].rows(),
           " rows, which is no multiple of n_frames=", filter.n_frames);
  require_at_least("the height of a frame", noisy[0].rows() / filter.n_frames, filter.patch_size);
  Team team(execution);
  return engine<T>().overlay_groups(noisy, pilot, filter, team);
}

template Overlay<float> overlay_coded_patches(const MatrixView<float>&, const MatrixView<bool>&,
                                              const Dictionary<float>&, const Coder&, Index,
                                              const Execution&);
template Overlay<double> overlay_coded_patches(const MatrixView<double>&, const MatrixView<bool>&,
                                               const Dictionary<double>&, const Coder&, Index,
                                               const Execution&);
template Overlay<float> overlay_filtered_groups(std::span<const MatrixView<float>>,
                                                std::span<const MatrixView<float>>,
                                                const GroupFilter&, const Execution&);
template Overlay<double> overlay_filtered_groups(std::span<const MatrixView<double>>,
                                                 std::span<const MatrixView<double>>,
                                                 const GroupFilter&, const Execution&);

}  // namespace sparsecode
