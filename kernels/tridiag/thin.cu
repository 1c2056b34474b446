// The products of each panel's reflectors with those of all earlier panels, in the QR factorisation
// of a tall matrix. thin.py needs them to apply all the reflectors as one block.
#include "common/scaled_product.cuh"
#include "tridiag/slabs.cuh"

// Row k of `reflectors` is v^H, and zero before column k. A block forms one tile of V^H V, whose
// columns are those of one panel. Each step of the product is summed by itself and then added to
// the total, since nearly parallel reflectors need short sums: see tridiag/runs.py.
template <class T>
__global__ void __launch_bounds__(PRODUCT_THREADS, 2)
    multiply_panels(RowsBatch<T> reflectors, RowsBatch<T> gram) {
  using Product = ScaledProduct<T, shapes::Band::BANDWIDTH / UNIT>;
  auto& shared = *dynamic_shared<typename Product::Shared>();
  const int across = ceil_div(gram.columns, Product::COLUMNS) - 1;
  const int down = ceil_div(across * Product::COLUMNS, Product::ROWS);
  const Offset matrix = blockIdx.x / (across * down);
  const int top = blockIdx.x / across % down * Product::ROWS;
  const int left = (blockIdx.x % across + 1) * Product::COLUMNS;
  if (top >= left) return;

  const Rows<T> terms = reflectors[matrix].from(0, left);
  Product product;
  product.template add<true>(Product::template left<false>(terms, top, shared.left),
                             Product::template right<true>(terms, left, shared.right),
                             Product::steps(terms.columns), shared.staging);
  product.template store<false>(gram[matrix].from(top, left), [](T sum, T, int, int) {
    return without_unit_scale(without_unit_scale(sum));
  });
}
