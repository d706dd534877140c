// What Python needs besides torch.ops.toporeg, which loading this module registers.
#include <toporeg/sampler.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

PYBIND11_MODULE(_C, module) {
  using toporeg::SubBatchSampler;
  pybind11::class_<SubBatchSampler>(module, "SubBatchSampler")
      .def(pybind11::init(
          [](const at::Tensor& labels, int64_t sub_batches, int64_t sub_batch_size, uint64_t seed) {
            return SubBatchSampler(labels, {sub_batches, sub_batch_size, seed});
          }))
      .def("size", &SubBatchSampler::size)
      .def("batches", &SubBatchSampler::batches);
}
