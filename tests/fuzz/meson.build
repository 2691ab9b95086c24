# `./dev fuzz` builds these with clang. This target, which nothing builds, only lists their flags in
# compile_commands.json, for that and for clang-tidy.
static_library(
  'fuzz_targets',
  'formula.cpp',
  'json_mutator.cpp',
  'npy.cpp',
  'pt2.cpp',
  'safetensors.cpp',
  'schema.cpp',
  dependencies: [tenon_dep, dependency('miniz')],
  build_by_default: false,
)
