project(
  'crowdfast', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release'],
)

# The kernels' vector maths is written in GCC's extensions to C, which Clang has too.
compiler = meson.get_compiler('c').get_id()
if compiler not in ['gcc', 'clang']
  error('crowdfast needs GCC or Clang, not ' + compiler + '. Set CC to one; on Windows, use WSL.')
endif

py = import('python').find_installation(pure: false)

# Python files and stubs are installed as they lie; only the kernels need listing.
install_subdir(
  'crowdfast',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_files: ['_kernels/meson.build'],
)
subdir('crowdfast/_kernels')
