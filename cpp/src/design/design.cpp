#include "design/dense_design.hpp"
#include "design/lifted.hpp"
#include "design/masked_design.hpp"
#include "design/with_identity.hpp"
#include "design/without_atom.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

template <class T>
const T* Design<T>::gram_row_from_atoms(Atom atom) {
  row_.reserve(n_atoms_);
  correlate(scratch_copy(atom), row_.data());
  return row_.data();
}

template <class T>
std::unique_ptr<Design<T>> make_design(const UnitAtoms<T>& atoms, InnerProducts inner_products,
                                       const Restrictions& restrictions, bool sum_to_one) {
  std::unique_ptr<Design<T>> design;
  if (restrictions.observed.has_data()) {
    design = std::make_unique<MaskedDesign<T>>(atoms);
  } else {
    design = std::make_unique<DenseDesign<T>>(atoms, inner_products);
  }
  if (restrictions.identity_block) design = std::make_unique<WithIdentity<T>>(std::move(design));
  if (!restrictions.excluded.empty()) design = std::make_unique<WithoutAtom<T>>(std::move(design));
  if (sum_to_one) design = std::make_unique<Lifted<T>>(std::move(design));
  return design;
}

template class Design<float>;
template class Design<double>;
template std::unique_ptr<Design<float>> make_design(const UnitAtoms<float>&, InnerProducts,
                                                    const Restrictions&, bool);
template std::unique_ptr<Design<double>> make_design(const UnitAtoms<double>&, InnerProducts,
                                                     const Restrictions&, bool);

}  // namespace sparsecode::SPARSECODE_LEVEL
