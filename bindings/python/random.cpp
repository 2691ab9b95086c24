// Seeds and generators.
#include <nanobind/stl/optional.h>

#include <random>

#include "binding.h"

namespace tenon::python {

void bind_random(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Generator>(module, "Generator",
                        "A stream of random bits, the same on every device, for `generator=`.")
      .def(
          "__init__",
          [](Generator* self, std::optional<uint64_t> seed) {
            std::random_device entropy;
            new (self) Generator(seed ? *seed : std::uniform_int_distribution<uint64_t>()(entropy));
          },
          "seed"_a = nb::none())
      .def(
          "manual_seed",
          [](const Generator* self, uint64_t seed) {
            self->set_seed(seed);
            return self;
          },
          "seed"_a, nb::rv_policy::reference, "Starts the stream again.");
  module.def("manual_seed", manual_seed, "seed"_a, "Seeds the random operators on every device.");
}

}  // namespace tenon::python
