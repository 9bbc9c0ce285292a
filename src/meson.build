# Each folder adds its own files and libraries, lowest layer first.
core_sources = []
core_dependencies = [glib, libm]

subdir('util')
subdir('schema')
subdir('engine')
subdir('check')
subdir('hw')
subdir('kernel')
subdir('workload')
subdir('import')
subdir('native')
subdir('sim')
subdir('config')
subdir('describe')
subdir('study')
subdir('report')

core_library = static_library('mmusim-core', core_sources,
  include_directories: source_root,
  dependencies: core_dependencies,
  # Lets the compiler inline although the code also goes into shared libraries.
  c_args: cc.get_supported_arguments('-fno-semantic-interposition') + gcc_tuning,
)
core = declare_dependency(
  link_with: core_library,
  include_directories: source_root,
  dependencies: core_dependencies,
)

subdir('api')
subdir('cli')
