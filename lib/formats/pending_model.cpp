#include "formats/pending_model.hpp"

#include <filesystem>
#include <fstream>

#include "formats/ceras/ceras_json.hpp"
#include "formats/ceras/weights_file.hpp"
#include "formats/onnx/onnx.hpp"
#include "support/json_tree.hpp"
#include "support/posix.hpp"

namespace ceras {
namespace {

bool isTaken(const std::string& path) { return fileExists(path) || isLink(path); }

/// Whether the file `weights` serves the model that is at `path` now, and holds nothing else.
bool belongsTo(const std::string& weights, const std::string& path) {
  if (isStream(path) || !fileExists(path)) return false;
  try {
    const auto old = InputFile::open(path);
    return formatOfPath(path) == Format::Onnx ? isDataFileOf(old->text(), weights)
                                              : isWeightsFileOf(old->text(), weights);
  } catch (const Error&) {
    return false;  // What is no model has no weights.
  }
}

/// Whether a file looks like a model, and has the name of the weights in it.
bool mayRead(const std::filesystem::path& path, const std::string& weights) {
  std::string head(64, '\0');
  head.resize(std::ifstream(path).read(head.data(), std::ssize(head)).gcount());
  // ONNX begins with the field of its IR version.
  if (!looksLikeJson(head) && !head.starts_with('\x08')) return false;
  try {
    const auto file = InputFile::open(path);
    if (!looksLikeJson(head)) return refersToDataFile(file->text(), weights);
    const std::string quoted = jsonLine(fileName(weights));
    return file->text().find(quoted) != std::string::npos && namesWeights(file->text(), weights);
  } catch (const Error&) {
    return false;
  }
}

/// Another model beside `weights` that reads them, such as a copy of the one at `path`, under any
/// name. Empty if there is none.
std::string otherReaderOf(const std::string& weights, const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(fs::absolute(weights).parent_path(), error)) {
    if (entry.is_regular_file(error) && mayRead(entry.path(), weights) &&
        !sameFile(entry.path(), path))
      return entry.path().filename();
  }
  return {};
}

bool holdsExactly(const std::string& path, const EncodedModel& encoded) {
  try {
    const auto file = InputFile::open(path);
    std::string_view rest = file->text();
    bool same = true;
    encoded.writeWeights([&](std::string_view bytes) {
      same = same && rest.starts_with(bytes);
      if (!same) return;
      file->release(rest.substr(0, bytes.size()));
      rest.remove_prefix(bytes.size());
    });
    return same && rest.empty();
  } catch (const Error&) {
    return false;
  }
}

/// The first name that is free, or whose file can go with no loss.
std::string chooseWeightsPath(const Model& model, const EncodedModel& encoded,
                              const std::string& path, bool inPlace) {
  for (int choice = 1;; ++choice) {
    std::string weights = weightsPathOf(path, choice);
    if (!isTaken(weights)) return weights;
    if (isLink(weights) || isStream(weights)) continue;
    if (belongsTo(weights, path) && otherReaderOf(weights, path).empty()) {
      if (!inPlace) refuseToOverwriteSource(model, weights);
      return weights;
    }
    if (!isSourceOf(model, weights) && isWritable(weights) && holdsExactly(weights, encoded))
      return weights;
  }
}

}  // namespace

PendingModel::PendingModel(const Model& model, const std::string& path, SaveOptions options)
    : path_(path), lock_(weightsPathOf(path)) {
  const std::optional<Format> format = formatOfPath(path);
  if (!format) fail("cannot write '{}': the extension must be .json or .onnx", path);
  const bool inPlace = !model.files.empty() && sameFile(model.files[0], path);
  if (!inPlace) refuseToOverwriteSource(model, path);
  const EncodedModel encoded =
      (format == Format::Onnx ? encodeOnnx : encodeCerasJson)(model, options);

  const auto writeWeights = [&](OutputFile& file) {
    hash_ = encoded.writeWeights([&](std::string_view bytes) { file.write(bytes); });
    file.finish(inPlace);
  };
  const auto writeModel = [&](OutputFile& file, const std::string& weights) {
    encoded.writeModel(file, {fileName(weights), hash_});
    file.finish(inPlace);
  };
  model_.emplace(path, OutputFile::Spooled);
  if (encoded.writeWeights) {
    weightsPath_ = chooseWeightsPath(model, encoded, path, inPlace);
    writeWeights(weights_.emplace(weightsPath_));
    if (const std::string usual = weightsPathOf(path); usual != weightsPath_) {
      const std::string other = belongsTo(usual, path) ? otherReaderOf(usual, path) : "";
      warning_ = fmt::format("'{}' {} '{}', so the weights go to '{}'", usual,
                             other.empty() ? "does not belong to" : "holds the weights of",
                             other.empty() ? path : other, weightsPath_);
    }
  }
  writeModel(*model_, weightsPath_);
  if (weights_ && format == Format::Onnx && !isStream(path) && fileExists(path) &&
      fileExists(weightsPath_)) {
    std::string interim = weightsPath_ + ".new";
    while (isTaken(interim)) interim += "~";
    writeWeights(interimWeights_.emplace(interim));
    writeModel(interimModel_.emplace(path), interim);
  }
  expectInputsUnchanged();
}

std::vector<std::string> PendingModel::paths() const {
  return weights_ ? std::vector{path_, weightsPath_} : std::vector{path_};
}

std::string PendingModel::gather() {
  if (!folder_.makeFolder(weightsPathOf(path_))) failIo("write", path_);
  std::string path = folder_.path() + "/" + fileName(path_);
  model_->moveTemporary(path);
  if (weights_) weights_->moveTemporary(folder_.path() + "/" + fileName(weightsPath_));
  return path;
}

void PendingModel::commit() {
  if (!weights_) return model_->commit();
  if (isStream(path_)) {  // Its reader may take its time.
    weights_->commit();
    return model_->commit();
  }
  const Uninterrupted section;
  if (interimModel_) return commitByInterimPair();
  const bool replacing = fileExists(weightsPath_);
  if (replacing && !hash_.empty()) return commitByHashedName();
  Temporary untilUsed;
  weights_->commit();
  if (!replacing) untilUsed.adopt(weightsPath_);
  model_->commit();
  untilUsed.keep();
}

// A reader looks for the weights under both names, and knows them by their hash.
void PendingModel::commitByHashedName() {
  const std::string interim = hashedWeightsPath(weightsPath_, hash_);
  const bool needed = fileExists(interim);  // By the old model, if its own save was cut short.
  Temporary untilUsed;
  weights_->commitAs(interim);
  if (!needed) untilUsed.adopt(interim);
  model_->commit();
  untilUsed.keep();
  try {
    renameFile(interim, weightsPath_);
  } catch (const Error&) {
    weightsPath_ = interim;
  }
}

// Two renames are not atomic, and ONNX records no hash by which to notice a mixed pair. So the
// model first moves to a data file of its own, which frees the stable name.
void PendingModel::commitByInterimPair() {
  Temporary untilUsed;
  interimWeights_->commit();
  untilUsed.adopt(interimWeights_->path());
  interimModel_->commit();
  try {
    weights_->commit();
    model_->commit();
  } catch (const Error&) {
    untilUsed.keep();  // The new model is whole, with its data under the interim name.
    weightsPath_ = interimWeights_->path();
  }
}

}  // namespace ceras
