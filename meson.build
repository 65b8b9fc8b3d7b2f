project(
  'condbias', 'c',
  meson_version: '>=1.10',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')

numpy_include = run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip()
common_args = [
  '-I' + numpy_include,
  '-DNPY_NO_DEPRECATED_API=NPY_1_23_API_VERSION',
  '-DNPY_TARGET_VERSION=NPY_1_23_API_VERSION',
]
strip_args = []
# These let loops with selects and square roots vectorise. Unlike fast maths, they keep NaN and the order of sums.
if cc.get_argument_syntax() == 'msvc'
  common_args += ['/fp:precise']
  fused_args = cc.get_supported_arguments('/fp:contract')
  unfused_args = []
  avx2_args = ['/arch:AVX2']
else
  common_args += ['-fno-trapping-math', '-fno-math-errno']
  fused_args = ['-ffp-contract=fast']
  unfused_args = ['-ffp-contract=off']
  if cc.get_id() == 'gcc'
    # Jump threading turns chains of selects into branches, which GCC then cannot vectorise.
    common_args += ['--param=vect-max-version-for-alias-checks=40', '-fno-thread-jumps']
  endif
  avx2_args = ['-mavx2', '-mfma']
  if not get_option('debug')
    strip_args = [host_machine.system() == 'darwin' ? '-Wl,-x' : '-s']
  endif
endif

directives = 'cdivision=True,cpow=True,wraparound=False,initializedcheck=False,auto_pickle=False,boundscheck=@0@'.format(
  get_option('boundscheck').to_string('True', 'False'),
)
translation = {
  'depfile': '@BASENAME@.c.dep',
  'command': [
    find_program('cython'), '-3', '--depfile', '-X', directives,
    '-I', meson.project_source_root() / 'src', '@INPUT@', '-o', '@OUTPUT@',
  ],
}
extension = {
  'dependencies': cc.find_library('m', required: false),
  'link_args': strip_args,
  'limited_api': '3.11',
  'install': true,
}

subdir('src/condbias/_kernels')

py.extension_module(
  'cython_api',
  custom_target('cython_api.c', input: 'src/condbias/cython_api.pyx', output: 'cython_api.c', kwargs: translation),
  c_args: common_args + fused_args,
  subdir: 'condbias',
  kwargs: extension,
)

# Of the Cython files, only the public declarations are installed.
left_out = run_command(
  py, '-c', 'import glob, sys; print(*(f for p in sys.argv[2:] for f in glob.glob(p, root_dir=sys.argv[1], recursive=True)))',
  meson.project_source_root() / 'src/condbias', '**/*.pyx', '_kernels/*.pxd', '**/meson.build', '**/*.pyc',
  check: true,
).stdout().split()
install_subdir('src/condbias', install_dir: py.get_install_dir(), exclude_files: left_out, install_tag: 'python-runtime')
