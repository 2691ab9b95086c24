# Calls each file of definitions. It is read once all of them have been listed.
declarations = []
calls = []
foreach file : operator_files
  name = import('fs').stem(file)
  declarations += f'void define_@name@(Definitions& d);'
  family = import('fs').name(import('fs').parent(file))
  calls += f'  begin_family("@family@");\n  define_@name@(definitions);'
endforeach
library_sources += operator_files + configure_file(
  input: 'define_all.cpp.in',
  output: 'define_all.cpp',
  configuration: {'DECLARATIONS': '\n'.join(declarations), 'CALLS': '\n'.join(calls)},
)
