// What Python needs besides torch.ops.toporeg, which loading this module registers.
#include <ATen/core/dispatch/Dispatcher.h>
#include <toporeg/interrupt.h>
#include <toporeg/sampler.h>
#include <toporeg/separation_rate.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

#include "ops/boundary.h"

namespace {

at::Tensor separation_rate(const at::Tensor& features, const at::Tensor& labels, double beta,
                           double gamma, int64_t b, int64_t draws, uint64_t seed,
                           int64_t ignore_index) {
  return toporeg::separation_rate(features, labels, beta, gamma, b, {draws, seed, ignore_index});
}

auto boundary_domain(const at::Tensor& points, std::string_view domain,
                     std::optional<int64_t> resolution, int64_t neighbours, int64_t keep,
                     int64_t batch_size) {
  using enum toporeg::Domain;
  TORCH_CHECK_VALUE(domain == "auto" || domain == "grid" || domain == "graph",
                    "domain must be 'auto', 'grid' or 'graph', but got '", domain, "'");
  return toporeg::ops::boundary_domain(
      points, {domain == "auto" ? kAuto : (domain == "grid" ? kGrid : kGraph), resolution,
               neighbours, keep, batch_size});
}

/// Defines the op `name` without torch.ops, whose argument parsing is a tenth of a small call.
template <class Result, class... Arguments>
void define_op(pybind11::module& module, const std::string& name) {
  const auto op = c10::Dispatcher::singleton()
                      .findSchemaOrThrow(("toporeg::" + name).c_str(), "")
                      .typed<Result(Arguments...)>();
  module.def(name.c_str(), torch::wrap_pybind_function_no_gil(
                               [op](Arguments... arguments) { return op.call(arguments...); }));
}

/// Python runs signal handlers only there, and other threads may not take the GIL at exit.
unsigned long main_thread = 0;

void run_signal_handlers() {
  if (PyThread_get_thread_ident() != main_thread) return;
  const pybind11::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  main_thread = pybind11::module::import("threading")
                    .attr("main_thread")()
                    .attr("ident")
                    .cast<unsigned long>();
  toporeg::set_interrupt_check(run_signal_handlers);

  module.def("separation_rate", torch::wrap_pybind_function_no_gil(&separation_rate));
  module.def("boundary_domain", torch::wrap_pybind_function_no_gil(&boundary_domain));
  module.def("critical_vertices",
             torch::wrap_pybind_function_no_gil(&toporeg::ops::critical_vertices));
  module.def("critical_loss", torch::wrap_pybind_function_no_gil(&toporeg::ops::critical_loss));

  using at::Tensor;
  using Given = const Tensor&;
  using Optional = const std::optional<Tensor>&;
  define_op<Tensor, Given, Optional, std::string_view>(module, "pairwise_distances");
  define_op<std::tuple<Tensor, Tensor, Tensor, Tensor>, Given, Optional, double, Optional,
            std::string_view>(module, "rips_pd0");
  define_op<toporeg::ops::SublevelOutputs, Given, Optional, int64_t, std::string_view>(
      module, "sublevel_pd0");
  define_op<Tensor, Given, Given, Given>(module, "lifetimes");
  define_op<Tensor, Given, Given>(module, "signature_loss");
  using Count = std::optional<int64_t>;
  define_op<std::tuple<Tensor, Tensor, Tensor>, Given, Given, Given, Optional, Count, Count,
            int64_t, bool, bool, std::string_view, int64_t, int64_t, bool>(module,
                                                                           "separation_loss");

  using toporeg::SubBatchSampler;
  pybind11::class_<SubBatchSampler>(module, "SubBatchSampler")
      .def(pybind11::init([](const at::Tensor& labels, int64_t sub_batches, int64_t sub_batch_size,
                             uint64_t seed, int64_t rank, int64_t world_size) {
        return SubBatchSampler(labels, {sub_batches, sub_batch_size, seed, {rank, world_size}});
      }))
      .def("size", &SubBatchSampler::size)
      .def("batches", &SubBatchSampler::batches);
}
