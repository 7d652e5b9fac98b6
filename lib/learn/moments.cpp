#include "learn/moments.hpp"

#include "support/checked.hpp"
#include "support/parallel.hpp"

namespace ceras::learn {
namespace {

using Table = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Products are added in float32 over so many positions, and then in float64.
constexpr int64_t kMostPositions = 960;
/// A packed factor of this width stays in the second-level cache.
constexpr int64_t kBlock = 128;

/// The right factor of float32 products, on the kernels. It serves one thread.
class Factor {
 public:
  /// b[depth, columns], with these strides.
  void pack(const float* b, int64_t depth, int64_t columns, int64_t depthStep, int64_t columnStep) {
    work_ = {kernels::Type::Float32, kernels::Conv::Direct, 1, 1, depth, columns};
    packed_.resize(ceilDiv(columns, kernels::kPanel) * kernels::kPanel * (depth + 1));
    kernels::pack(context_, {work_.type, 1, columns, 1, depth, {0, columnStep, 0, depthStep}}, b,
                  nullptr, packed_.data());
  }

  /// a[rows, depth] times the factor. It lasts until the next call.
  Eigen::Map<Table> under(const float* a, int64_t rows) {
    work_.axes[2] = {rows, rows};
    result_.resize(rows * work_.outputs);
    context_.reserve(kernels::scratchBytes(work_));
    kernels::conv(context_, work_, a, packed_.data(), result_.data());
    return {result_.data(), rows, work_.outputs};
  }

 private:
  kernels::Context context_;
  kernels::Conv work_{};
  std::vector<float> packed_;
  std::vector<float> result_;
};

/// Some positions of a layer. For each group it has the rows x, a row of ones, and the rows r.
class Chunk {
 public:
  Chunk(Windows& windows, const Filters& filters, int threads)
      : factors(threads),
        width(filters.width()),
        outputs(filters.outputs / filters.groups),
        windows_(windows),
        filters_(filters) {}

  /// Moves on to the next positions, if there are any. `also` sees each block of them while the
  /// thread's factor holds its x, and before the target has become the residual.
  bool next(const std::function<void(int64_t group, int64_t first, Factor&)>& also = nullptr) {
    constexpr int64_t kMostFloats = int64_t{8} << 20U;
    const int64_t rows = filters_.groups * (width + 1 + outputs);
    done_ += count;
    count =
        std::min({kMostPositions, std::max(kMostFloats / rows, kBlock), windows_.size() - done_});
    if (count == 0) return false;
    windows_.select(done_, count);
    table.resize(rows, count);
    const int64_t blocks = ceilDiv(count, kBlock);
    parallelFor(filters_.groups * blocks, static_cast<int>(factors.size()),
                [&](int64_t task, int thread) {
                  const int64_t group = task / blocks;
                  const int64_t first = task % blocks * kBlock;
                  const int64_t size = std::min(kBlock, count - first);
                  windows_.gatherInputs(group, first, first + size, &table(top(group), 0), count);
                  windows_.gatherTargets(group, first, first + size,
                                         &table(top(group) + width + 1, 0), count);
                  table.row(top(group) + width).segment(first, size).setOnes();
                  factors[thread].pack(&table(top(group), first), width, size, count, 1);
                  if (also) also(group, first, factors[thread]);
                  table.block(top(group) + width + 1, first, outputs, size) -=
                      predicted(filters_, group, factors[thread]);
                });
    return true;
  }

  Eigen::Map<Table> predicted(const Filters& filters, int64_t group, Factor& x) const {
    Eigen::Map<Table> y = x.under(&filters.rows[group * outputs * width], outputs);
    y.colwise() += Eigen::Map<const Eigen::ArrayXd>(&filters.bias[group * outputs], outputs)
                       .cast<float>()
                       .eval();
    return y;
  }

  /// Of all positions.
  double share() const { return static_cast<double>(count) / static_cast<double>(windows_.size()); }
  int64_t top(int64_t group) const { return group * (width + 1 + outputs); }

  std::vector<Factor> factors;
  int64_t width;
  int64_t outputs;
  int64_t count = 0;
  Table table;

 private:
  Windows& windows_;
  const Filters& filters_;
  int64_t done_ = 0;
};

}  // namespace

std::vector<Moments> momentsOf(Windows& windows, const Filters& filters, int64_t side,
                               const Workers& workers) {
  Chunk chunk(windows, filters, workers.threads);
  // A very wide layer gets narrower parts, so that all of them together stay within the bound.
  const int64_t ratio = ceilDiv(chunk.width, kMostColumns);
  const int64_t parts = std::clamp(ratio * ratio, ceilDiv(chunk.width, side), chunk.width);
  std::vector<Moments> all;
  std::vector<std::pair<size_t, int64_t>> tasks;  // A part, and a column of it.
  for (int64_t group = 0; group < filters.groups; ++group) {
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t first = chunk.width * part / parts;
      const int64_t size = chunk.width * (part + 1) / parts - first;
      for (int64_t column = 0; column < size; column += kBlock)
        tasks.emplace_back(all.size(), column);
      all.push_back({group, first, Eigen::MatrixXd::Zero(size, size),
                     Eigen::MatrixXd::Zero(1 + chunk.outputs, size),
                     Eigen::VectorXd::Zero(chunk.outputs)});
    }
  }
  while (chunk.next()) {
    workers.part(chunk.share()).forEach(tasks.size(), [&](size_t task, int thread) {
      Moments& part = all[tasks[task].first];
      const int64_t column = tasks[task].second;
      const int64_t below = part.gram.rows() - column;
      const int64_t size = std::min(kBlock, below);
      const float* x = &chunk.table(chunk.top(part.group) + part.firstColumn + column, 0);
      const int64_t ones = chunk.top(part.group) + chunk.width;
      Factor& factor = chunk.factors[thread];
      factor.pack(x, chunk.count, size, 1, chunk.count);
      part.gram.block(column, column, below, size).array() += factor.under(x, below).cast<double>();
      part.cross.middleCols(column, size).array() +=
          factor.under(&chunk.table(ones, 0), 1 + chunk.outputs).cast<double>();
      if (column == 0)
        part.residuals.array() +=
            chunk.table.middleRows(ones + 1, chunk.outputs).cast<double>().rowwise().sum();
    });
  }
  return all;
}

Eigen::Array4d trial(Windows& windows, const Filters& filters, const Filters& change,
                     const Workers& workers) {
  Chunk chunk(windows, filters, workers.threads);
  Table added(filters.outputs, kMostPositions);
  Table targets(filters.outputs, kMostPositions);
  const auto note = [&](int64_t group, int64_t first, Factor& x) {
    const Eigen::Map<Table> d = chunk.predicted(change, group, x);
    added.block(group * chunk.outputs, first, d.rows(), d.cols()) = d;
    targets.block(group * chunk.outputs, first, d.rows(), d.cols()) =
        chunk.table.block(chunk.top(group) + chunk.width + 1, first, d.rows(), d.cols());
  };
  Eigen::Array4d sums = Eigen::Array4d::Zero();
  while (chunk.next(note)) {
    workers.advance(chunk.share());
    for (int64_t row = 0; row < filters.outputs; ++row) {
      const Eigen::ArrayXd d = added.row(row).head(chunk.count).cast<double>();
      const Eigen::ArrayXd r =
          chunk.table.row(chunk.top(row / chunk.outputs) + chunk.width + 1 + row % chunk.outputs)
              .cast<double>();
      sums += Eigen::Array4d((r * d).sum(), d.square().sum(), r.square().sum(),
                             targets.row(row).head(chunk.count).cast<double>().square().sum());
    }
  }
  return sums;
}

}  // namespace ceras::learn
