kernels = [
  'panels',
  'orthants',
  'bivariate',
  'univariate',
  'special',
  'memory',
  'job',
  'figures',
  'bounds',
  'quadrature',
  'posterior',
  'strata',
  'changes',
  'downdates',
  'pairwise',
  'pairwise_changes',
  'joint',
  'joint_changes',
  'reports',
  'pooled',
  'pooled_deletions',
  'additive',
  'hazards',
  'pattern',
  'patterned',
  'stratified',
  'cluster',
  'propagation',
  'latent',
  'qr',
  'tiles',
  'regression',
  'prediction',
  'regression_deletions',
  'linear',
  'residuals',
  'conditional',
  'matrices',
  'gls',
  'gls_deletions',
  'gls_bounds',
  'gls_outcomes',
  'gls_additive',
  'gls_reports',
  'dense',
  'labels',
  'path',
  'scales',
  'subsets',
  'regression_subsets',
  'resampling',
  'forward',
  'column',
  'delimited',
  'numerals',
]

builds = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  builds += {'avx2': avx2_args}
endif

# Each module is translated once, then compiled once for each instruction set.
foreach name : ['cpu'] + kernels
  translated = custom_target(name + '.c', input: name + '.pyx', output: name + '.c', kwargs: translation)
  foreach build, args : name == 'cpu' ? {'baseline': []} : builds
    py.extension_module(
      name, translated,
      c_args: common_args + args,
      build_subdir: build,
      subdir: 'condbias/_kernels' / build,
      kwargs: extension,
    )
  endforeach
endforeach
