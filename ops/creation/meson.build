library_sources += files('filler.cpp')
operator_files += files(
  'conversions.cpp',
  'copies.cpp',
  'factories.cpp',
  'pinning.cpp',
  'ranges.cpp',
  'triangle_places.cpp',
  'triangles.cpp',
)
