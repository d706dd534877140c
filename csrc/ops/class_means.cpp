#include "ops/class_means.h"

#include <ATen/ops/where.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <torch/library.h>

#include "ops/checks.h"

namespace toporeg::ops {
namespace {

/// Other devices leave this to `index_add_`, which asserts without waiting for them.
void check_label_range(const at::Tensor& labels, int64_t classes) {
  if (!labels.is_cpu() || labels.numel() == 0) return;
  for (const at::Tensor& extreme : {labels.min(), labels.max()}) {
    const auto label = extreme.item<int64_t>();
    TORCH_CHECK_VALUE(0 <= label && label < classes, "labels must index the selector's ", classes,
                      " classes, but got label ", label);
  }
}

}  // namespace

void update_class_means(const at::Tensor& means, const at::Tensor& counts,
                        const at::Tensor& features, const at::Tensor& labels,
                        int64_t ignore_index) {
  const c10::NoGradGuard no_grad;
  const at::Tensor rows = working_rows("features", features);
  TORCH_CHECK_VALUE(rows.size(1) == means.size(1), "features must have the selector's ",
                    means.size(1), " channels, but got ", rows.size(1));
  check_same_device("features", rows, "the selector", means);
  const at::Tensor given = working_labels(labels, rows);
  const at::Tensor labelled = given.ne(ignore_index);
  const at::Tensor classes = given.mul(labelled);
  check_label_range(classes, means.size(0));

  const at::Tensor counted = rows.isfinite().all(1).logical_and(labelled);
  const at::Tensor added = at::zeros_like(counts).index_add_(0, classes, counted.to(at::kLong));
  const at::Tensor sums = at::zeros_like(means, rows.options())
                              .index_add_(0, classes, at::where(counted.unsqueeze(1), rows, 0));
  counts.add_(added);
  const at::Tensor earlier = means.to(rows.scalar_type()).mul(counts.sub(added).unsqueeze(1));
  means.copy_(
      at::where(added.gt(0).unsqueeze(1), sums.add(earlier).div(counts.unsqueeze(1)), means));
}

at::Tensor select_channels(const at::Tensor& means, const at::Tensor& counts,
                           const at::Tensor& weight, int64_t channels) {
  const c10::NoGradGuard no_grad;
  check_positive("channels", channels);
  TORCH_CHECK_VALUE(weight.sym_sizes() == means.sym_sizes(), "weight must have shape ",
                    means.sym_sizes(), ", one row per class, but got ", weight.sym_sizes());
  check_same_device("weight", weight, "the selector", means);
  const at::Tensor scores = working_rows("weight", weight).mul(means);
  counts.zero_();
  return scores.argsort(/*stable=*/true, 1, /*descending=*/true).slice(1, 0, channels).contiguous();
}

TORCH_LIBRARY_FRAGMENT(toporeg, library) {
  library.def(
      "update_class_means(Tensor(a!) means, Tensor(b!) counts, Tensor features, Tensor labels, "
      "int ignore_index) -> ()",
      {at::Tag::pt2_compliant_tag});
  // Opaque to torch.compile, because it reads the labels to check them.
  library.impl("update_class_means", c10::DispatchKey::CompositeExplicitAutograd,
               update_class_means);
  library.impl(
      "update_class_means", c10::DispatchKey::Meta,
      [](const at::Tensor&, const at::Tensor&, const at::Tensor&, const at::Tensor&, int64_t) {});
  library.def(
      "select_channels(Tensor means, Tensor(a!) counts, Tensor weight, int channels) -> Tensor",
      select_channels);
}

}  // namespace toporeg::ops
