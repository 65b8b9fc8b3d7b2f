kernels = [
  'panels',
  'orthants',
  'bivariate',
  'univariate',
  'special',
  'memory',
  'job',
  'copies',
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
  'pooled_sets',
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
  'regression_sets',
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
  'gls_shortcut',
  'dense',
  'labels',
  'ranks',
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

# Several loops here must give the same bits, and a compiler fuses multiplications and additions differently in each.
unfused = ['pooled_deletions', 'pooled_sets']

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
      c_args: common_args + (name in unfused ? unfused_args : fused_args) + args,
      build_subdir: build,
      subdir: 'condbias/_kernels' / build,
      kwargs: extension,
    )
  endforeach
endforeach
