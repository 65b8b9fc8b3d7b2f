project(
  'condbias', 'c',
  meson_version: '>=1.10',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')

subdir('src/condbias/_kernels')

# The .pxd files are installed so that other Cython code can cimport the kernels.
install_subdir(
  'src/condbias',
  install_dir: py.get_install_dir(),
  exclude_files: kernel_sources + ['_kernels/meson.build'],
  install_tag: 'python-runtime',
)
