project(
  'crowdfast', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release'],
)

py = import('python').find_installation(pure: false)

# Python files and stubs are installed as they lie; only the kernels need listing.
install_subdir(
  'crowdfast',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_files: ['_kernels/meson.build'],
)
subdir('crowdfast/_kernels')
