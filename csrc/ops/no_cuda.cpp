// Takes the place of cuda/ops.cpp in a build without CUDA.
#include <torch/library.h>

namespace toporeg::ops {
namespace {

void refuse(const c10::OperatorHandle& /*op*/, torch::jit::Stack* /*stack*/) {
  TORCH_CHECK(false,
              "toporeg got a CUDA tensor, but was built for the CPU only. Put the CUDA toolkit's "
              "nvcc on PATH, and rebuild it from its source folder: "
              "pip install --force-reinstall --no-deps --no-cache-dir .");
}

}  // namespace

TORCH_LIBRARY_IMPL(toporeg, CUDA, library) {
  for (const char* name : {"_separation", "_density", "_directions", "_directions_backward",
                           "_distances", "_distances_backward", "_rips", "_rips_backward", "_dtm",
                           "_dtm_backward", "_sublevel", "_boundary"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<refuse>());
  }
}

}  // namespace toporeg::ops
