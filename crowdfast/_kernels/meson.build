# Never -ffast-math, which flushes denormals in the whole process, nor -march=native.
cc = meson.get_compiler('c')
c_args = cc.get_supported_arguments('-fno-math-errno', '-fno-trapping-math', '-fopenmp-simd')

builds = {}
if host_machine.cpu_family() == 'x86_64'
  builds += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mfma', '-mprefer-vector-width=512'],
  }
endif

cython = [meson.get_compiler('cython').cmd_array(), '-3']
checked = get_option('bounds_checks').to_string('True', 'False')
directives = [
  '-Xboundscheck=' + checked, '-Xinitializedcheck=' + checked, '-Xwraparound=False',
  '-Xcdivision=True', '-Xautotestdict=False',
]

# Cython's memoryview support is compiled once, not into every module.
sources = {
  '_cyutility': [
    custom_target(output: '_cyutility.c', command: [cython, '--generate-shared', '@OUTPUT@']),
    [],
  ],
}

# Every .pyx here is a module. One that uses the vector maths is built for each instruction set.
listing = run_command(
  py, '-c', 'import pathlib, sys; print(*(p.stem for p in pathlib.Path(sys.argv[1]).glob("*.pyx")))',
  meson.current_source_dir(),
  check: true,
)
foreach name : listing.stdout().split()
  source = custom_target(
    input: name + '.pyx',
    output: name + '.c',
    depfile: name + '.c.dep',
    command: [
      cython, directives, '-M', '-I', meson.project_source_root(),
      '--shared', 'crowdfast._kernels._cyutility', '--module-name', 'crowdfast._kernels.' + name,
      '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  sources += {name: [source, []]}
  text = import('fs').read(name + '.pyx')
  if text.contains('.vector cimport') or text.contains('.chunk cimport')
    foreach build, flags : builds
      # The same C serves, since a module takes its name from the import.
      module = name + '_' + build
      sources += {module: [source, flags + ['-DPyInit_@0@=PyInit_@1@'.format(name, module)]]}
    endforeach
  endif
endforeach

foreach module, recipe : sources
  py.extension_module(
    module, recipe[0], c_args: c_args + recipe[1], install: true, subdir: 'crowdfast/_kernels',
  )
endforeach
