tensors_example = executable('tensors', 'tensors.cpp', dependencies: tenon_dep)
test('tensors example', tensors_example, depends: plugin_targets)
test(
    'tensors example on a plugin',
    tensors_example,
    args: ['mock:0', mock_plugin],
    depends: plugin_targets,
)

test(
    'classify example',
    executable('classify', 'classify.cpp', dependencies: tenon_dep),
    args: files('../digits/digits.pt2'),
    depends: plugin_targets,
)

# tests/training runs it.
executable('train_digits', 'train_digits.cpp', dependencies: tenon_dep)
# tests/architectures/test_generation.py runs it.
executable('generate', 'generate.cpp', dependencies: tenon_dep)
