operator_files += files(
  'gated_cells.cpp',
  'packing.cpp',
  'recurrent.cpp',
)
