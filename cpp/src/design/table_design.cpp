#include "design/table_design.hpp"

#include "design/dense_design.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

class StoredGram final : public GramRows<double> {
 public:
  explicit StoredGram(const Matrix<double>& gram) : GramRows(gram.rows()) { stored_ = &gram; }

 private:
  const double* compute(Index atom) override { return (*stored_)[atom]; }
};

class TableDesign final : public Design<double> {
 public:
  TableDesign(const CentredColumns& columns, InnerProducts inner_products)
      : Design(columns.samples.n_features(), columns.samples.n_rows()),
        columns_(columns),
        table_(*columns.samples.table),
        work_(n_features()) {
    inverse_norms_ = columns.inverse_norms.data();
    if (inner_products == InnerProducts::FromGram && columns.gram)
      gram_ = &stored_.emplace(*columns.gram);
  }

  [[nodiscard]] bool has_fixed_norms() const override { return true; }

  void adapt(Signal<double>& /*signal*/) override {}

  void read(Atom atom, double* out) const override {
    write_centred(table_[atom], columns_.centres[atom], columns_.roots, columns_.units[atom], out);
  }

  void correlate(const double* vector, double* out) override {
    checkpoint_before_pass(*this);
    clear_padding(out, n_atoms());
    dots(columns_.all, vector, out);
  }

  void dots(Support atoms, const double* vector, double* out) override {
    const double* roots = columns_.roots.data();
    for_each_vector<double>(
        n_features(), [&](Index at) { store(&work_[at], load(vector + at) * load(roots + at)); });
    const double sum = dot(vector, roots, n_features());
    table_.dots(atoms, work_.data(), out, &columns_.team);
    for (Index i = 0; i < length(atoms); ++i)
      out[i] = (out[i] - columns_.centres[atoms[i]] * sum) * columns_.units[atoms[i]];
  }

  void subtract(Support atoms, const double* values, const double* start, double* out) override {
    multiples_.resize(atoms.size());
    double centre = 0;
    for (Index i = 0; i < length(atoms); ++i) {
      multiples_[i] = values[i] * columns_.units[atoms[i]];
      centre += multiples_[i] * columns_.centres[atoms[i]];
    }
    work_.fill(-centre);
    table_.add(atoms, multiples_.data(), work_.data(), &columns_.team);
    for_each_vector<double>(n_features(), [&, roots = columns_.roots.data()](Index at) {
      store(out + at, load(start + at) - load(&work_[at]) * load(roots + at));
    });
  }

 private:
  const CentredColumns& columns_;
  const Table& table_;
  std::optional<StoredGram> stored_;
  Array<double> work_;
  std::vector<double> multiples_;
};

}  // namespace

CentredColumns::CentredColumns(const Samples& samples, std::span<const double> scales, Team& team)
    : samples(samples),
      scales(scales),
      team(team),
      all(first_numbers(samples.n_features())),
      roots(samples.n_rows()),
      target_centre(samples.centre_of(samples.target(0))),
      centres(length(all)),
      units(length(all)),
      inverse_norms(length(all)) {
  for (Index i = 0; i < samples.n_rows(); ++i) roots[i] = std::sqrt(samples.weights[i]);
  team.for_ranges(length(all), 1 + (1 << 18) / samples.n_rows(), [&](Index begin, Index end, int) {
    for (Index j = begin; j < end; ++j) {
      centres[j] = samples.centre_of((*samples.table)[j]);
      const double norm = samples.norm_about(centres[j], (*samples.table)[j]);
      units[j] = norm > 0 ? 1 / norm : 0;
      inverse_norms[j] = std::min(units[j] * scales[j], std::numeric_limits<double>::max());
    }
  });
}

void CentredColumns::make_gram() {
  Matrix<double>& products = gram.emplace(samples.table->gram(samples.weights.data(), team));
  for (const Atom j : all) {
    add_scaled(products[j], -samples.total_weight * centres[j], centres.data(), length(all));
    multiply(products[j], units.data(), length(all));
    scale(products[j], units[j], length(all));
  }
}

void write_centred(const Column& column, double centre, const Array<double>& roots, double factor,
                   double* out) {
  const Index size = roots.size();
  if (column.is_dense) {
    return for_each_vector<double>(size, [&](Index at) {
      store(out + at,
            (load(column.values + at) * column.factor - centre) * load(&roots[at]) * factor);
    });
  }
  for_each_vector<double>(size, [&](Index at) { store(out + at, load(&roots[at]) * -centre); });
  column.add_weighted(1, roots.data(), out);
  scale(out, factor, size);
}

Matrix<double> CentredColumns::signal() const {
  Matrix<double> row(1, samples.n_rows());
  const bool varies = samples.norm_about(target_centre, samples.target(0)) > 0;
  write_centred(samples.target(0), target_centre, roots, varies ? 1 : 0, row[0]);
  return row;
}

LinearFit CentredColumns::to_fit(Support atoms, const double* values, Status status) const {
  LinearFit fit{.status = status};
  double intercept = target_centre;
  for (Index i = 0; i < length(atoms); ++i) {
    fit.coefficients.push_back({0, atoms[i], values[i] / scales[atoms[i]]});
    intercept -= fit.coefficients.back().value * centres[atoms[i]];
  }
  if (samples.has_intercept) fit.intercepts = {intercept};
  return fit;
}

std::unique_ptr<Design<double>> make_design(const CentredColumns& columns,
                                            InnerProducts inner_products) {
  return std::make_unique<TableDesign>(columns, inner_products);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
