#include "common/algebra.hpp"

#include <algorithm>
#include <numeric>

#include <Eigen/Core>

#include "ops/common.hpp"

namespace ceras::passes {
namespace {

using Array = Eigen::ArrayXd;
// Row-major as the tensors are; Eigen's default order would scramble the weights.
using Table = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<const Array> view(const Vector& values) { return {values.data(), std::ssize(values)}; }

/// `count` elements from `first` on, `step` apart.
Eigen::Map<Array, 0, Eigen::InnerStride<>> strided(double* first, int64_t count, int64_t step) {
  return {first, count, Eigen::InnerStride<>(step)};
}

Vector toVector(const Array& values) { return {values.begin(), values.end()}; }

/// Fills `row`, which has the length of a row.
void readRow(const Tensor& weight, int64_t index, Array& row) {
  convertElements(weight.dtype(),
                  weight.bytes().data() + byteSize(weight.dtype(), index * row.size()),
                  DType::Float64, row.data(), row.size());
}

/// Added in order, so that the result does not depend on the width of the CPU's vectors.
double orderedSum(const Array& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

/// Rounds rows into a new tensor.
class RowWriter {
 public:
  RowWriter(DType dtype, Ints shape) : tensor_(Tensor::allocate(dtype, std::move(shape))) {}

  void append(const Array& row) {
    largest_ = std::max(largest_, row.abs().maxCoeff());
    hasNaN_ = hasNaN_ || std::isnan(row.sum());
    convertElements(DType::Float64, row.data(), tensor_.dtype(),
                    tensor_.mutableData<char>() + byteSize(tensor_.dtype(), written_), row.size());
    written_ += row.size();
  }

  /// Null if an element is not finite.
  Tensor finite() const {
    const bool overflows =
        std::isinf(Tensor::scalar(tensor_.dtype(), largest_).values<double>()[0]);
    return hasNaN_ || overflows ? Tensor() : tensor_;
  }

  /// Also null if float16 holds the whole tensor only as subnormals, which have few digits.
  Tensor weight() const {
    const bool underflows = tensor_.dtype() == DType::Float16 && largest_ > 0 && largest_ < 0x1p-14;
    return underflows ? Tensor() : finite();
  }

 private:
  Tensor tensor_;
  int64_t written_ = 0;
  double largest_ = 0;
  bool hasNaN_ = false;
};

/// The index in `whole`'s kernel of each tap of `part`.
Ints tapPositions(const ops::Window& part, const ops::Window& whole) {
  Ints positions{0};
  for (size_t axis = 0; axis < part.rank(); ++axis) {
    Ints next;
    for (const int64_t position : positions) {
      for (int64_t tap = 0; tap < part.kernel[axis]; ++tap) {
        const int64_t offset = whole.pads[axis] - part.pads[axis] + tap * part.dilations[axis];
        next.push_back(position * whole.kernel[axis] + offset / whole.dilations[axis]);
      }
    }
    positions = std::move(next);
  }
  return positions;
}

/// The first input channel that output channel `output` reads.
int64_t firstInputOf(const ConvGeometry& geometry, int64_t output) {
  return output / (geometry.outputs / geometry.groups) * (geometry.inputs / geometry.groups);
}

/// The weight with its rows scaled, in double.
Table scaledTable(const LinearMap& map) {
  const Tensor wide = map.weight.as(DType::Float64);
  const int64_t rows = map.geometry.outputs;
  return Eigen::Map<const Table>(wide.data<double>(), rows, wide.size() / rows).colwise() *
         view(map.after.scale);
}

}  // namespace

Affine Affine::ofBatchNorm(const Vector& gamma, const Vector& beta, const Vector& mean,
                           const Vector& variance, double epsilon) {
  const Array scale = view(gamma) / (view(variance) + epsilon).sqrt();
  return {toVector(scale), toVector(view(beta) - scale * view(mean))};
}

Affine Affine::then(const Affine& next) const {
  return {toVector(view(scale) * view(next.scale)),
          toVector(view(shift) * view(next.scale) + view(next.shift))};
}

Affine Affine::part(size_t first, size_t count) const {
  const auto cut = [&](const Vector& all) { return Vector(&all[first], &all[first] + count); };
  return {cut(scale), cut(shift)};
}

Affine Affine::repeated(size_t times) const {
  Affine result;
  for (size_t i = 0; i < scale.size(); ++i) {
    result.scale.insert(result.scale.end(), times, scale[i]);
    result.shift.insert(result.shift.end(), times, shift[i]);
  }
  return result;
}

bool Affine::scales() const { return (view(scale) != 1).any(); }

bool Affine::shifts() const { return (view(shift) != 0).any(); }

Tensor roundTo(DType dtype, Ints shape, const Vector& values) {
  RowWriter writer(dtype, std::move(shape));
  if (!values.empty()) writer.append(view(values));
  return writer.finite();
}

Tensor scaleRows(const Tensor& weight, const Vector& factors) {
  RowWriter writer(weight.dtype(), weight.shape());
  Array row(weight.size() / std::ssize(factors));
  for (int64_t i = 0; i < std::ssize(factors); ++i) {
    readRow(weight, i, row);
    row *= factors[i];
    writer.append(row);
  }
  return writer.weight();
}

std::pair<Tensor, Vector> absorbInput(const Tensor& weight, int64_t groups, const Affine& affine) {
  const int64_t rows = weight.shape()[0];
  RowWriter writer(weight.dtype(), weight.shape());
  Vector added;
  Array row(weight.size() / rows);
  for (int64_t i = 0; i < rows; ++i) {
    const int64_t first = i / (rows / groups) * row.size();
    readRow(weight, i, row);
    added.push_back(orderedSum(row * view(affine.shift).segment(first, row.size())));
    row *= view(affine.scale).segment(first, row.size());
    writer.append(row);
  }
  return {writer.weight(), added};
}

Ints ConvGeometry::weightShape() const {
  Ints shape = window.kernel;
  shape.insert(shape.begin(), {outputs, inputs / groups});
  return shape;
}

double ConvGeometry::macs() const {
  double total = 1;
  for (const int64_t dim : weightShape()) total *= static_cast<double>(dim);
  return total;
}

LinearMap LinearMap::uniform(int64_t channels, ops::Window window, double value) {
  const ConvGeometry geometry{channels, channels, channels, std::move(window)};
  return {geometry, ops::broadcastTo(Tensor::scalar(DType::Float64, value), geometry.weightShape()),
          Affine::identity(channels)};
}

LinearMap compose(const LinearMap& first, const LinearMap& second, const ConvGeometry& geometry) {
  const Table a = scaledTable(second);
  const Table b = scaledTable(first);
  const int64_t secondTaps = product(second.geometry.window.kernel);
  const int64_t firstTaps = product(first.geometry.window.kernel);
  const int64_t rowsPerGroup = geometry.outputs / second.geometry.groups;
  const int64_t read = second.geometry.inputs / second.geometry.groups;
  const int64_t written = first.geometry.outputs / first.geometry.groups;

  LinearMap result{geometry,
                   Tensor::allocate(DType::Float64, geometry.weightShape()),
                   {Vector(geometry.outputs, 1), second.after.shift}};
  Eigen::Map<Table> weight(result.weight.mutableData<double>(), geometry.outputs,
                           result.weight.size() / geometry.outputs);
  weight.setZero();
  const auto arrayOf = [](const auto& table) {
    return plan::Array::of({DType::Float64,
                            {table.rows(), table.cols()},
                            std::as_bytes(std::span(table.data(), table.size())),
                            nullptr});
  };
  const plan::Array left = arrayOf(a);
  const plan::Array right = arrayOf(b);
  plan::Builder build;
  // Each step takes the middle channels that lie in one group of both maps.
  for (int64_t middle = 0; middle < second.geometry.inputs;) {
    const int64_t count = std::min(read - middle % read, written - middle % written);
    const int64_t row = middle / read * rowsPerGroup;
    const int64_t column = (firstInputOf(first.geometry, middle) - firstInputOf(geometry, row)) *
                           firstTaps * secondTaps;
    for (int64_t tap = 0; tap < secondTaps; ++tap) {
      // Not Eigen's product, whose blocking, and so its rounding, depends on the CPU's caches.
      const Tensor product = build.tensor(
          build.matmul(left.sliced(0, row, rowsPerGroup)
                           .sliced(1, middle % read * secondTaps + tap, count, secondTaps),
                       right.sliced(0, middle, count)));
      const Eigen::Map<const Table> block(product.data<double>(), rowsPerGroup, b.cols());
      for (int64_t i = 0; i < rowsPerGroup; ++i)
        strided(&weight(row + i, column + tap), b.cols(), secondTaps) += block.row(i).transpose();
    }
    middle += count;
  }
  const Vector shifts = first.after.repeated(secondTaps).shift;
  for (int64_t row = 0; row < geometry.outputs; ++row) {
    result.after.shift[row] += orderedSum(
        a.row(row).transpose() * view(shifts).segment(row / rowsPerGroup * a.cols(), a.cols()));
  }
  return result;
}

std::pair<Tensor, Tensor> sumOfMaps(const std::vector<LinearMap>& maps,
                                    const ConvGeometry& geometry, DType dtype) {
  const int64_t taps = product(geometry.window.kernel);
  Array bias = Array::Zero(geometry.outputs);
  std::vector<Ints> positions;
  for (const LinearMap& map : maps) {
    bias += view(map.after.shift);
    positions.push_back(tapPositions(map.geometry.window, geometry.window));
  }
  RowWriter writer(dtype, geometry.weightShape());
  Array sum(geometry.inputs / geometry.groups * taps);
  std::vector<Array> rows(maps.size());
  for (int64_t output = 0; output < geometry.outputs; ++output) {
    sum.setZero();
    for (size_t i = 0; i < maps.size(); ++i) {
      Array& row = rows[i];
      row.resize(maps[i].weight.size() / geometry.outputs);
      readRow(maps[i].weight, output, row);
      const double scale = maps[i].after.scale[output];
      const int64_t own = std::ssize(positions[i]);
      const int64_t first =
          (firstInputOf(maps[i].geometry, output) - firstInputOf(geometry, output)) * taps;
      if (own == taps) {
        sum.segment(first, row.size()) += scale * row;
        continue;
      }
      const int64_t channels = row.size() / own;
      for (int64_t tap = 0; tap < own; ++tap)
        strided(&sum[first + positions[i][tap]], channels, taps) +=
            scale * strided(&row[tap], channels, own);
    }
    writer.append(sum);
  }
  return {writer.weight(), roundTo(dtype, {geometry.outputs}, toVector(bias))};
}

}  // namespace ceras::passes
