#include "ops/window.hpp"

#include <algorithm>

#include "ir/graph.hpp"
#include "ops/common.hpp"

namespace ceras::ops {
namespace {

constexpr int64_t kLargestWindowEntry = int64_t{1} << 24U;

void checkWindowEntries(std::string_view name, const Ints& entries, int64_t least) {
  for (const int64_t entry : entries) {
    if (entry < least || entry > kLargestWindowEntry)
      fail("{} is {}, but each entry must be from {} to 2^24", name, listText(entries), least);
  }
}

bool isSame(const Attrs& attrs) { return attrs.text("auto_pad").starts_with("SAME"); }

}  // namespace

Ints windowAttribute(const Attrs& attrs, std::string_view name, size_t count, int64_t least) {
  Ints entries = attrs.has(name) ? attrs.ints(name) : Ints(count, least);
  if (entries.size() != count)
    fail("{} is {}, but must have {} entries", name, listText(entries), count);
  checkWindowEntries(name, entries, least);
  return entries;
}

Window Window::pointwise(size_t rank) {
  return {Ints(rank, 1), Ints(rank, 1), Ints(rank, 1), Ints(2 * rank, 0)};
}

Window Window::read(const Attrs& attrs, Ints kernel, const TensorType& x) {
  const size_t rank = kernel.size();
  if (rank == 0) fail("the kernel has no axes");
  checkWindowEntries("the kernel", kernel, 1);
  checkShape({kernel.begin(), kernel.end()});
  if (x.shape && x.shape->size() != rank + 2)
    fail("a kernel of {} needs an input of rank {}, not {}", listText(kernel), rank + 2, x.str());
  Window window{std::move(kernel), windowAttribute(attrs, "strides", rank, 1),
                windowAttribute(attrs, "dilations", rank, 1),
                windowAttribute(attrs, "pads", 2 * rank, 0)};
  const std::string& mode = attrs.text("auto_pad");
  if (mode == "NOTSET" || mode.empty()) return window;
  if (mode != "VALID" && mode != "SAME_UPPER" && mode != "SAME_LOWER")
    fail("auto_pad is '{}', not NOTSET, VALID, SAME_UPPER or SAME_LOWER", mode);
  // Models with both exist, and runtimes disagree on which one wins.
  window.padsKnown = !window.padded();
  window.pads.assign(2 * rank, 0);
  for (size_t i = 0; i < rank && isSame(attrs); ++i) {
    const int64_t stride = window.strides[i];
    const Dim size = x.dim(static_cast<int64_t>(i) + 2);
    const int64_t lastStep = size.known() ? (size.value() + stride - 1) % stride + 1 : 1;
    const int64_t total = window.extent(i) - lastStep;
    // Below -1, ONNX Runtime crops the input and others do not.
    if ((stride > 1 && !size.known()) || total < -1) window.padsKnown = false;
    const int64_t half = std::max<int64_t>(total, 0) / 2;
    const int64_t rest = std::max<int64_t>(total, 0) - half;
    window.pads[i] = mode == "SAME_UPPER" ? half : rest;
    window.pads[rank + i] = mode == "SAME_UPPER" ? rest : half;
  }
  return window;
}

std::optional<Window> Window::of(const Node& node) {
  if ((!node.domain().empty() && node.domain() != kIntegerDomain) ||
      !node.attrs().has("kernel_shape") || node.output()->type().rank() < 0)
    return std::nullopt;
  Window window = read(node.attrs(), node.attrs().ints("kernel_shape"), node.input(0)->type());
  for (size_t i = 0; i < window.rank(); ++i) {
    const Dim size = node.input(0)->type().dim(static_cast<int64_t>(i) + 2);
    const int64_t padded = size.value() + window.pads[i] + window.pads[window.rank() + i];
    if (!window.padsKnown || (size.known() && padded < window.extent(i))) return std::nullopt;
  }
  return window;
}

bool Window::padded() const { return !allEqual(pads, 0); }

Dim Window::positions(size_t axis, const Dim& size, bool roundUp) const {
  const int64_t slack = pads[axis] + pads[rank() + axis] - extent(axis);
  const int64_t stride = strides[axis];
  if (!size.known()) return stride == 1 && slack == -1 ? size : Dim();
  const int64_t room = size.value() + slack;
  if (room <= -stride) {  // Runtimes let the only window hang over by less than a stride.
    fail("a window of {} does not fit into a padded size of {}", extent(axis), room + extent(axis));
  }
  const int64_t steps = (room + (roundUp ? stride - 1 : 0)) / stride;
  const bool startsInPadding = roundUp && steps * stride >= size.value() + pads[axis];
  return startsInPadding ? steps : steps + 1;
}

void Window::store(Attrs& attrs) const {
  attrs.erase("auto_pad");
  attrs.set("kernel_shape", kernel);
  attrs.set("strides", strides);
  attrs.set("pads", pads);
  const Attribute* old = attrs.find("dilations");
  attrs.set({"dilations", dilations, (!old || old->implied) && allEqual(dilations, 1)});
}

kernels::Axes Window::axes(const Ints& in, const Ints& out) const {
  kernels::Axes result;
  if (rank() > result.size()) fail<Unsupported>("there is no kernel for {} spatial axes", rank());
  for (size_t i = 0; i < rank(); ++i) {
    result[result.size() - rank() + i] = {in[i + 2],    out[i + 2], kernel[i],       strides[i],
                                          dilations[i], pads[i],    pads[rank() + i]};
  }
  return result;
}

std::vector<AttrSpec> withWindow(std::vector<AttrSpec> specs) {
  specs.push_back(textAttr("auto_pad", "NOTSET"));
  specs.push_back(optionalAttr("pads", Ints()));
  specs.push_back(optionalAttr("strides", Ints()));
  return specs;
}

void implyWindow(Attrs& attrs, const Ints& kernel) {
  attrs.imply("kernel_shape", kernel);
  attrs.imply("strides", Ints(kernel.size(), 1));
  attrs.imply("dilations", Ints(kernel.size(), 1));
  if (!isSame(attrs)) attrs.imply("pads", Ints(2 * kernel.size(), 0));
}

Shape slidShape(const Attrs& attrs, const Ints& kernel, const TensorType& x, const Dim& channels) {
  const Window window = Window::read(attrs, kernel, x);
  const bool roundUp = attrs.has("ceil_mode") && attrs.integer("ceil_mode") != 0;
  Shape shape{x.dim(0), channels};
  for (size_t i = 0; i < window.rank(); ++i)
    shape.push_back(window.positions(i, x.dim(static_cast<int64_t>(i) + 2), roundUp));
  return shape;
}

}  // namespace ceras::ops
