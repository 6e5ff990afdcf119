#include "convolutional/recordings.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

Recordings::Recordings(const Stack& signals, Shape atom, Team& team)
    : signals_(signals), layout_(signals.n_items, signals.shape, atom), norms_(signals.n_items) {
  constexpr Index kPiece = Index{1} << 16;
  const Index height = signals.shape.height;
  const Index width = signals.shape.width;
  const Index n_in_row = (width - 1) / kPiece + 1;
  const Index n_in_signal = signals.shape.n_channels * height * n_in_row;
  std::vector<double> pieces(signals.n_items * n_in_signal);
  team.for_ranges(length(pieces), 1 + kPiece / width, [&](Index begin, Index end, int) {
    Array<double> values(std::min(width, kPiece));
    std::vector<double> mask(signals.read_observed ? values.size() : 0);
    for (Index piece = begin; piece < end; ++piece) {
      const Index row = piece % n_in_signal / n_in_row;
      const Index first = piece % n_in_row * kPiece;
      const Index count = std::min(kPiece, width - first);
      clear_padding(values.data(), count);
      signals.read(piece / n_in_signal, row / height, row % height, first, count, values.data());
      if (signals.read_observed) {
        signals.read_observed(piece / n_in_signal, row / height, row % height, first, count,
                              mask.data());
        for (Index x = 0; x < count; ++x) values[x] = mask[x] != 0 ? values[x] : 0;
      }
      for (Index x = all_finite(values.data(), count) ? count : 0; x < count; ++x) {
        if (std::isfinite(values[x])) continue;
        reject("X contains ", std::isnan(values[x]) ? "NaN" : "infinity", " in sample ",
               piece / n_in_signal, ", channel ", row / height, ", at ",
               height > 1 ? std::to_string(row % height) + ", " : "", first + x,
               "; its observed values, of shape (n_samples, n_channels, *size), must be finite");
      }
      pieces[piece] = normalize(values.data(), count);
    }
  });
  for (Index piece = 0; piece < length(pieces); ++piece) {
    double& norm = norms_[piece / n_in_signal];
    norm = std::hypot(norm, pieces[piece]);
    if (std::isinf(norm))
      reject("the norm of sample ", piece / n_in_signal, " of X is outside the range of float64");
  }
}

void Recordings::read(Index signal, const Box& positions, Patch& patch) const {
  const Shape atom = layout_.atom();
  patch.reset(covered_by(reach_of(positions, atom), atom), atom.n_channels);
  const Box box = covered_by(positions, atom).within({0, 0, shape().height, shape().width});
  const auto read_rows = [&](const Stack::Reader& reader) {
    for (Index channel = 0; channel < atom.n_channels; ++channel) {
      for (Index y = box.y; y < box.y + box.height; ++y)
        reader(signal, channel, y, box.x, box.width, patch.at(channel, y, box.x));
    }
  };
  if (signals_.read_observed) {
    read_rows(signals_.read_observed);
    if (squared_norm(patch.data(), patch.size()) <
        static_cast<double>(atom.n_channels * box.size()))
      patch.move_values_to_mask();
  }
  read_rows(signals_.read);
  patch.apply_mask(patch.data());
  SPARSECODE_LEVEL::scale(patch.data(), 1 / scale(signal), patch.size());
}

void Recordings::read_residual(Index signal, const Box& positions, const Filters& filters,
                               const CodeCells& codes, Patch& patch, const Box& left_out) const {
  read(signal, positions, patch);
  const Box reach = reach_of(positions, layout_.atom());
  layout_.for_each_cell(signal, reach, [&](Index cell) {
    for (const Activation& own : codes[cell]) {
      if (reach.contains(own.y, own.x) && !left_out.contains(own.y, own.x))
        filters.add(own, -own.value, patch, patch.data());
    }
  });
  patch.apply_mask(patch.data());
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
