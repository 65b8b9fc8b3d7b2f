kernels = [
  'panels',
  'orthants',
  'bivariate',
  'univariate',
  'special',
  'job',
  'figures',
  'sums',
  'bounds',
  'quadrature',
  'posterior',
  'strata',
  'changes',
  'downdates',
  'pairwise',
  'joint',
  'joint_changes',
  'reports',
  'pooled',
  'additive',
  'stratified',
  'cluster',
  'propagation',
  'latent',
  'qr',
  'regression',
  'prediction',
  'regression_deletions',
  'linear',
  'residuals',
  'finishing',
  'subsets',
  'forward',
]

numpy_include = run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip()
common_args = [
  '-I' + numpy_include,
  '-DNPY_NO_DEPRECATED_API=NPY_1_23_API_VERSION',
  '-DNPY_TARGET_VERSION=NPY_1_23_API_VERSION',
]
if cc.get_argument_syntax() == 'msvc'
  avx2_args = ['/arch:AVX2']
else
  # These let loops with selects and square roots vectorise. Unlike -ffast-math, they keep NaN and the order of sums.
  common_args += cc.get_supported_arguments(
    '-fno-trapping-math', '-fno-math-errno', '-ffp-contract=fast', '--param=vect-max-version-for-alias-checks=40',
  )
  avx2_args = ['-mavx2', '-mfma']
endif

builds = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  builds += {'avx2': avx2_args}
endif

directives = 'cdivision=True,cpow=True,wraparound=False,initializedcheck=False,auto_pickle=False,boundscheck=@0@'.format(
  get_option('boundscheck').to_string('True', 'False'),
)

# Each module is translated once, then compiled once for each instruction set.
kernel_sources = []
foreach name : ['cpu'] + kernels
  kernel_sources += '_kernels' / name + '.pyx'
  translated = custom_target(
    name + '.c',
    input: name + '.pyx',
    output: name + '.c',
    depfile: name + '.c.dep',
    command: [
      find_program('cython'), '-3', '--depfile', '-X', directives,
      '-I', meson.project_source_root() / 'src', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  foreach build, args : name == 'cpu' ? {'baseline': []} : builds
    py.extension_module(
      name, translated,
      c_args: common_args + args,
      dependencies: cc.find_library('m', required: false),
      limited_api: '3.11',
      build_subdir: build,
      subdir: 'condbias/_kernels' / build,
      install: true,
    )
  endforeach
endforeach
