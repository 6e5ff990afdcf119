// Codes in the caller's form: to it from signals, and back to signals.
#include "coders/coders.hpp"
#include "convolutional/coding/coders.hpp"
#include "convolutional/convolutional.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {

void check_shift_coder(const Coder& coder, Index n_atoms) {
  if (!std::holds_alternative<Lasso>(coder) && !std::holds_alternative<Mp>(coder))
    reject("coder must be a Lasso or MP, to code over shifts; got ", name_of(coder));
  check_coder(coder, {}, 0, 1, n_atoms);
}

CodeMaps encode(const Stack& signals, const Stack& atoms, const Coder& coder, Team& team) {
  check_shift_coder(coder, atoms.n_items);
  const Filters filters(read_atoms(atoms), atoms.shape, team);
  const Recordings recordings(signals, atoms.shape, team);
  const Precision precision =
      signals.is_single && atoms.is_single ? Precision::of<float>() : Precision::of<double>();
  CodeCells codes;
  CodeMaps maps{.status =
                    code_shifts(recordings, filters, coder, {precision.tolerance}, codes, team)};

  // Cells ascend, so each row of each atom's map is filled from the left.
  const Layout& layout = recordings.layout();
  const Box all = layout.positions();
  Index n_nonzero = 0;
  for (auto& cell : codes) {
    std::erase_if(cell, [](const Activation& own) { return own.value == 0; });
    std::ranges::sort(cell, {}, &Activation::x);
    n_nonzero += length(cell);
  }
  maps.indices.resize(n_nonzero);
  maps.values.resize(n_nonzero);
  std::vector<Index> ends;
  for (Index signal = 0; signal < layout.n_signals(); ++signal) {
    const auto cells = std::span(codes).subspan(layout.number(signal, 0, 0), layout.cells().size());
    ends.assign(filters.n_atoms() * all.height + 1, 0);
    ends[0] = maps.indptr.back();
    for (const auto& cell : cells) {
      for (const Activation& own : cell) ++ends[own.atom * all.height + own.y + 1];
    }
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    maps.indptr.push_back(ends.back());
    for (const auto& cell : cells) {
      for (const auto& [atom, y, x, value] : cell) {
        const Index row = atom * all.height + y;
        const Index at = ends[row]++;
        maps.indices[at] = row * all.width + x;
        maps.values[at] = value * filters.unit().inverse_norms()[atom] * recordings.scale(signal);
        if (!std::isfinite(maps.values[at]))
          reject("a coefficient is outside the range of float64; rescale X or D");
      }
    }
  }
  return maps;
}

std::vector<double> reconstruct(const CodeMaps& codes, const Stack& atoms, Shape signal,
                                Team& team) {
  const Matrix<double> rows = read_atoms(atoms);
  const Shape atom = atoms.shape;
  const Index n_signals = length(codes.indptr) - 1;
  const Box all = Layout(n_signals, signal, atom).positions();
  require_memory("the signals", static_cast<double>(n_signals) *
                                    static_cast<double>(signal.size()) * sizeof(double));
  std::vector<double> values(n_signals * signal.size());
  team.for_each(n_signals, [&](Index i, int /*thread*/) {
    for (Index at = codes.indptr[i]; at < codes.indptr[i + 1]; ++at) {
      if (at % 4096 == 0) checkpoint();
      const Index index = codes.indices[at];
      if (index < 0 || index >= atoms.n_items * all.size())
        reject("codes has the index ", index, "; it must be below ", atoms.n_items * all.size());
      const double* taps = rows[index / all.size()];
      double* corner = &values[i * signal.size() + index % all.size() / all.width * signal.width +
                               index % all.width];
      for (Index row = 0; row < atom.n_channels * atom.height; ++row, taps += atom.width) {
        double* out =
            corner + (row / atom.height * signal.height + row % atom.height) * signal.width;
        for (Index x = 0; x < atom.width; ++x) out[x] += codes.values[at] * taps[x];
      }
    }
  });
  return values;
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
