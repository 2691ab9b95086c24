python = import('python').find_installation(required: get_option('python'), pure: false)
if not python.found()
  subdir_done()
endif
nanobind_sources = run_command(
  python,
  '-c',
  'import nanobind; print(nanobind.source_dir())',
  check: get_option('python').enabled(),
)
if nanobind_sources.returncode() != 0 or not has_dlpack
  subdir_done()
endif

nanobind_root = nanobind_sources.stdout().strip() / '..'
nanobind_dep = declare_dependency(
  compile_args: [
    '-isystem' + nanobind_root / 'include',
    '-isystem' + nanobind_root / 'ext/robin_map/include',
    '-fno-strict-aliasing',
    '-DNB_COMPACT_ASSERTIONS',
  ],
  sources: nanobind_root / 'src/nb_combined.cpp',
)
python_sources = files(
  'autocast.cpp',
  'autograd.cpp',
  'compile.cpp',
  'dlpack.cpp',
  'layers.cpp',
  'model.cpp',
  'module.cpp',
  'operators.cpp',
  'tensor.cpp',
  'testing.cpp',
  'values.cpp',
)
python_path = meson.current_build_dir()
subdir('tenon')
alias_target('python_package', python_module)

# So that torch.compile finds the backend in the build tree, as it does in an installed package.
subdir('tenon.dist-info')
