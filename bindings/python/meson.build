python = import('python').find_installation(
  required: get_option('python').disable_auto_if(meson.is_subproject()),
  pure: false,
)
if not python.found() or python.language_version().version_compare('<3.12')
  get_option('python').require(false, error_message: 'it needs Python 3.12 or later')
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
  'arguments.cpp',
  'arithmetic.cpp',
  'autocast.cpp',
  'autograd.cpp',
  'coercion.cpp',
  'compile.cpp',
  'conversions.cpp',
  'dlpack.cpp',
  'dlpack_c_exchange.cpp',
  'functions.cpp',
  'indexing.cpp',
  'layers.cpp',
  'model.cpp',
  'module.cpp',
  'operators.cpp',
  'overloads.cpp',
  'random.cpp',
  'signatures.cpp',
  'tensor.cpp',
  'testing.cpp',
  'values.cpp',
)
python_path = meson.current_build_dir()
subdir('tenon')
alias_target('python_package', python_module, stubs)

# So that torch.compile finds the backend by its name.
subdir('tenon.dist-info')
