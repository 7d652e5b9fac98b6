#include "data/dataset.hpp"

#include <algorithm>

#include "analysis/batch_axis.hpp"
#include "formats/npy.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"

namespace ceras::data {
namespace {

/// Both a name and a path may hold '='.
std::pair<std::string, std::string> splitArgument(const std::string& argument, const Graph& graph) {
  for (const Value* input : graph.inputs()) {
    if (argument.starts_with(input->name() + "="))
      return {input->name(), argument.substr(input->name().size() + 1)};
  }
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || fileExists(argument)) return {"", argument};
  return {argument.substr(0, equals), argument.substr(equals + 1)};
}

/// Whether batches of `type` can be cut from an array of this shape.
bool holdsRowsOf(Ints shape, const TensorType& type) {
  if (!shape.empty() && type.dim(0).known() && shape[0] > 0) shape[0] = type.dim(0).value();
  return !contradicts(TensorType::of(type.dtype, shape), type);
}

Tensor converted(const Tensor& array, const std::string& input, DType dtype) {
  Tensor x = array.as(dtype);
  if (!isFloat(dtype) && x.as(array.dtype()) != array) {
    fail("input '{}' is {}, which cannot hold the values of this {} array", input, nameOf(dtype),
         nameOf(array.dtype()));
  }
  return x;
}

}  // namespace

class Dataset::Loader {
 public:
  Loader(Dataset& set, const Graph& graph, const DatasetOptions& options)
      : set_(set), graph_(graph), options_(options) {}

  void add(const std::string& argument) {
    const std::pair<std::string, std::string> parts = splitArgument(argument, graph_);
    path_ = parts.second;
    const auto file = isFolder(path_) ? nullptr : InputFile::open(path_);
    withContext([&] { return path_; },
                [&] { file ? addArrays(parts.first, file) : addImages(parts.first); });
  }

 private:
  void give(const GraphValue& input, Column column) {
    const auto& inputs = graph_.inputs();
    Column& own = set_.columns_[std::find(inputs.begin(), inputs.end(), &input) - inputs.begin()];
    if (own.read) fail("input '{}' is given twice", input.name());
    own = std::move(column);
    own.path = path_;
  }

  void addImages(const std::string& name) {
    const GraphValue& input = inputNamed(graph_, name);
    const auto folder = set_.folder_ = std::make_shared<ImageFolder>(ImageFolder::list(path_));
    Preprocessing steps = options_.preprocessing;
    const ImageLayout layout = steps.sized(ImageLayout::of(input));
    ImageLayout described = layout;
    if (options_.formerInput) {
      described.dtype = options_.formerInput->dtype;
    } else if (layout.dtype == DType::UInt8 && (!steps.mean.empty() || !steps.deviation.empty())) {
      if (!steps.normalizationIsPreset)
        fail("input '{}' takes pixels as they are, so --mean and --std do not apply", input.name());
      steps.mean = steps.deviation = {};
    }
    steps.scaleAndShift(0, layout.channels);
    set_.notes_.push_back(fmt::format("{}: {}, {}", path_, counted(folder->images.size(), "image"),
                                      steps.describe(described)));
    steps.bgr = steps.bgr && !options_.formerInput;
    if (!folder->skipped.empty()) {
      set_.warnings_.push_back(
          fmt::format("{}: only {} is read, which leaves out {}, such as '{}'", path_,
                      kImageFormats, counted(folder->skipped.size(), "image"), folder->skipped[0]));
    }
    for (size_t i = 0; i < folder->images.size(); ++i) set_.files_.push_back(folder->pathOf(i));
    offerLabels("its sub-folders give no labels", [&] { return labelsBySubFolder(*folder); });

    // A run goes over its images once, but for the first batch.
    const size_t kept =
        options_.forRunning ? std::max<int64_t>(input.type().dim(0).value(), 1) : SIZE_MAX;
    std::shared_ptr<ImageReader>& reader = (*options_.readers)[input.name()];
    if (!reader) reader = std::make_shared<ImageReader>(steps, layout, kept);
    set_.reader_ = reader;
    Ints shape = layout.shape();
    shape.insert(shape.begin(), input.type().dim(0).value());
    const auto read = [=](int64_t first, int64_t count) {
      Tensor all = Tensor::allocate(layout.dtype, {count * product(layout.shape())});
      for (int64_t i = 0; i < count; ++i) {
        const Tensor x = steps.normalized(reader->read(folder->pathOf(first + i)), layout);
        std::copy(x.bytes().begin(), x.bytes().end(),
                  all.mutableData<std::byte>() + i * x.bytes().size());
      }
      return all;
    };
    give(input, {{}, std::ssize(folder->images), shape, !input.type().dim(0).known(), read});
  }

  /// With a `name`, only that input is read from the file.
  void addArrays(const std::string& name, const std::shared_ptr<const InputFile>& file) {
    set_.files_.push_back(path_);
    std::vector<std::string> wanted;
    for (const Value* input : graph_.inputs()) {
      if (name.empty() || input->name() == name) wanted.push_back(input->name());
    }
    StoredArrays arrays = readArrays(file, wanted);
    for (const char* key : {"label", "labels"}) {
      if (arrays.size() > 1 && std::count(wanted.begin(), wanted.end(), key) == 0 &&
          arrays.contains(key))
        offerLabels(fmt::format("its array '{}' gives no labels", key),
                    [&] { return labelsIn(arrays.extract(key).mapped().all); });
    }
    const auto isHeld = [&](const std::string& key) { return arrays.contains(key); };
    const auto isSettled = [&](const std::string& key) {
      return isHeld(key) || (name.empty() && inputNamed(graph_, key).fallback);
    };
    const bool holdsAny = std::any_of(wanted.begin(), wanted.end(), isHeld);
    if (arrays.size() == 1 && !holdsAny)
      return addArray(inputNamed(graph_, name), arrays.begin()->second);
    if (!name.empty() && !holdsAny)
      fail("it has no array named '{}'", inputNamed(graph_, name).name());
    // If an input is missing, an array of another name may be a misspelling of it.
    const bool complete = holdsAny && std::all_of(wanted.begin(), wanted.end(), isSettled);
    for (const auto& [key, array] : arrays) {
      if (!complete || std::count(wanted.begin(), wanted.end(), key) > 0)
        addArray(inputNamed(graph_, key), array);
    }
  }

  /// What nobody has named as labels may be something else, which is no reason to refuse samples.
  void offerLabels(const std::string& otherwise, const std::function<Labels()>& read) {
    try {
      set_.labels_ = read();
    } catch (const Error& error) {
      set_.whyUnlabelled_ = fmt::format("{}: {}: {}", path_, otherwise, error.what());
    }
  }

  void addArray(const GraphValue& input, const StoredArray& array) {
    const TensorType own = typeAsRead(input);
    if (!isNumeric(own.dtype)) fail("input '{}' is not a numeric tensor", input.name());
    const bool undone = options_.formerInput && isFloat(array.all.dtype());
    const bool transposed = undone && !options_.formerInput->channelsLast;
    TensorType type = own;
    if (transposed) type.shape = {own.dim(0), own.dim(3), own.dim(1), own.dim(2)};
    if (!options_.formerInput && options_.preprocessing.normalizes())
      set_.warnings_.push_back(path_ +
                               " is used as it is; preprocessing applies to folders of images");

    Ints shape = array.all.shape();
    int64_t stacked = 1;  // Of whole batches.
    if (type.shape && !options_.forRunning && array.all.rank() == type.rank() - 1)
      shape.insert(shape.begin(), 1);
    const bool isStack = type.shape && array.all.rank() == type.rank() + 1 && !options_.forRunning;
    if (isStack) {
      stacked = shape[0];
      shape.erase(shape.begin());
    }
    const bool fits =
        isStack ? !contradicts(TensorType::of(type.dtype, shape), type) : holdsRowsOf(shape, type);
    if (!fits || (array.all.size() == 0 && !options_.forRunning)) {
      fail("input '{}' is {}, which the array {} does not fit", input.name(), own.str(),
           array.all.type().str());
    }
    Column column{.rows = stacked * (shape.empty() ? 1 : shape[0]), .shape = shape};
    column.open = !isStack && !shape.empty() && !type.dim(0).known();
    if (type.dim(0).known()) column.shape[0] = type.dim(0).value();
    if (transposed) column.shape = {column.shape[0], shape[2], shape[3], shape[1]};
    const int64_t rowSize = column.rows == 0 ? 0 : array.all.size() / column.rows;
    column.read = [=, options = options_, name = input.name(), path = path_](int64_t first,
                                                                             int64_t count) {
      const Tensor rows = array.read(first * rowSize, count * rowSize);
      return withContext([&] { return path; },
                         [&] {
                           if (!undone) return converted(rows, name, own.dtype);
                           return options.preprocessing.undo(
                               rows.reshaped({count, shape[1], shape[2], shape[3]}),
                               *options.formerInput);
                         });
    };
    if (column.shape.size() == 4 && !input.fallback) {
      const size_t rows = ImageLayout::fits(input) && ImageLayout::of(input).channelsLast ? 1 : 2;
      set_.wholeInput_ = {Placing::whole(column.shape[rows]),
                          Placing::whole(column.shape[rows + 1])};
    }
    give(input, std::move(column));
  }

  Dataset& set_;
  const Graph& graph_;
  const DatasetOptions& options_;
  std::string path_;
};

Dataset::Dataset(const Model& model, const std::vector<std::string>& arguments,
                 const DatasetOptions& options)
    : columns_(model.graph.inputs().size()) {
  Loader loader(*this, model.graph, options);
  for (const std::string& argument : arguments) loader.add(argument);
  for (size_t i = 0; i < columns_.size() && !options.forRunning; ++i) {
    const GraphValue& input = *model.graph.inputs()[i];
    if (!columns_[i].read && !input.fallback)
      fail("{}: there is no array named after input '{}'", join(arguments, ", "), input.name());
  }
  withContext([&] { return join(arguments, ", "); }, [&] { cutBatches(model, options.batching); });
  if (labels_.classes.empty() || labels_.classes.size() == samples_) return;
  whyUnlabelled_ =
      fmt::format("{}: it has {} for {}", join(arguments, ", "),
                  counted(labels_.classes.size(), "label"), counted(samples_, "sample"));
  labels_ = {};
}

void Dataset::cutBatches(const Model& model, DatasetOptions::Batching batching) {
  std::vector<Column*> given;
  std::vector<Ints> shapes;
  bool alike = true;  // All inputs hold one row for each sample.
  for (size_t i = 0; i < columns_.size(); ++i) {
    Column& column = columns_[i];
    alike = alike && !column.read == !!model.graph.inputs()[i]->fallback;
    if (!column.read) continue;
    given.push_back(&column);
    shapes.push_back(column.shape);
    alike = alike && !column.shape.empty() && column.rows == given[0]->rows &&
            column.open == given[0]->open;
  }
  if (given.empty()) return;
  const int64_t rows = given[0]->rows;
  const bool single = alike && rows > 1 && given[0]->open &&
                      (batching == DatasetOptions::AlwaysSingle ||
                       ((batching == DatasetOptions::Single || folder_) &&
                        analysis::keepsSamplesApart(model, shapes)));
  for (Column* column : given) {
    if (column->open) column->shape[0] = single ? 1 : column->rows;
  }
  const auto batchesOf = [](const Column& column) {
    return column.rows == 0 ? 1 : ceilDiv(column.rows, std::max<int64_t>(column.batchSize(), 1));
  };
  samples_ = rows;
  batchSize_ = given[0]->batchSize();
  batches_ = batchesOf(*given[0]);
  for (const Column* column : given) {
    if (batchesOf(*column) != batchesOf(*given[0]))
      fail("its arrays hold {} and {} samples", rows, column->rows);
    if (column->rows != batchesOf(*column) * column->batchSize() &&
        !(alike && analysis::keepsSamplesApart(model, shapes))) {
      fail(
          "the model takes batches of {} and may mix their samples, so an array of {} does not fit",
          column->batchSize(), column->rows);
    }
  }
}

Tensors Dataset::batch(size_t index) const {
  Tensors inputs;
  for (const Column& column : columns_) {
    inputs.emplace_back();
    if (!column.read) continue;
    const int64_t first = static_cast<int64_t>(index) * column.batchSize();
    const int64_t count = std::min(column.batchSize(), column.rows - first);
    Tensor x = column.read(first, count);
    if (count < column.batchSize()) {
      x = ops::broadcastTo(x.reshaped({x.size()}), {ceilDiv(column.batchSize(), count), x.size()})
              .part(0, product(column.shape));
    }
    inputs.back() = x.reshaped(column.shape);
  }
  return inputs;
}

Tensor Dataset::withoutFilling(const Tensor& result, size_t batch) const {
  if (samplesIn(batch) == batchSize_) return result;
  Ints shape = result.shape();
  shape.at(0) =
      shape[0] / static_cast<int64_t>(batchSize_) * static_cast<int64_t>(samplesIn(batch));
  return result.part(0, product(shape)).reshaped(shape);
}

std::string Dataset::nameOf(size_t batch) const {
  if (folder_) return "'" + folder_->pathOf(batch * batchSize_) + "'";
  return fmt::format("{} {} of '{}'", batchSize_ == 1 ? "sample" : "batch", batch + 1,
                     files_.at(0));
}

std::string Dataset::nameOfSample(size_t sample) const {
  return folder_ ? folder_->images.at(sample) : "";
}

Window Dataset::windowOf(size_t sample) const {
  return folder_ ? reader_->windowOf(folder_->pathOf(sample)) : wholeInput_;
}

void Dataset::readLabels(const std::string& path) {
  labels_ = withContext([&] { return path; },
                        [&] { return data::readLabels(path, samples_, folder_.get()); });
  whyUnlabelled_.clear();
  files_.push_back(path);
}

GraphValue& inputNamed(const Graph& graph, const std::string& name) {
  std::vector<GraphValue*> required;
  std::vector<std::string> names;
  for (GraphValue* input : graph.inputs()) {
    if (input->name() == name) return *input;
    if (input->fallback) continue;
    required.push_back(input);
    names.push_back(input->name());
  }
  if (name.empty() && required.size() == 1) return *required[0];
  if (name.empty()) fail("name one of the inputs: {}", join(names, ", "));
  const std::string hint = suggestion(name, names);
  fail("there is no input '{}'{}", name,
       hint.empty() ? "; the inputs are " + join(names, ", ") : hint);
}

}  // namespace ceras::data
