onednn_dep = dependency('dnnl', method: 'cmake', modules: 'DNNL::dnnl', required: get_option('onednn'))
if onednn_dep.found()
  backends += {
    'onednn': {
      'sources': files(
        'convolution.cpp',
        'epilogue.cpp',
        'matmul.cpp',
        'plan.cpp',
        'plugin.cpp',
        'sequence.cpp',
      ),
      'dependencies': [plugin_api_dep, onednn_dep, dependency('openmp')],
      # Closing a library that has run an OpenMP region crashes.
      'link_args': plugin_link_args + ['-Wl,-z,nodelete'],
    },
  }
  extended_devices += {
    'onednn': 'cpu matmul:bfloat16 convolution:declined convolution_input_gradient convolution_weight_gradient',
  }
endif
