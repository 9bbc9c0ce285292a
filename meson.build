project('mmusim', 'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c17', 'buildtype=release', 'warning_level=2', 'b_lto=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  # What is deprecated only in a later GLib is no cause for a warning.
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68',
  '-DMMUSIM_VERSION="@0@"'.format(meson.project_version()),
  '-DMMUSIM_ASSERTS_RULES=@0@'.format((get_option('b_sanitize') != 'none' or get_option('assert_rules')).to_int()),
  # A fused multiply-add rounds differently, and results must be the same on every host.
  '-ffp-contract=off',
  # Most runs of pages have one page, for which setting up a vector loop costs too much.
  '-fno-tree-vectorize',
  cc.get_supported_arguments('-Wno-unused-parameter', '-Wno-missing-field-initializers', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla'),
  language: 'c',
)

# A fault or an eviction goes through dozens of small functions, and GCC's limits stop inlining them
# half way. With link-time optimisation the limits apply in the linker.
gcc_tuning = cc.get_id() != 'gcc' or get_option('b_sanitize') != 'none' ? [] : [
  '--param=inline-unit-growth=200',
  '--param=large-function-growth=1000',
  '--param=large-stack-frame-growth=4000',
  # On x86 it would clear a structure of 100 bytes with `rep stos`, which is slow to start.
  cc.get_supported_arguments('-mmemset-strategy=unrolled_loop:256:noalign,libcall:-1:noalign'),
]

glib = dependency('glib-2.0', version: '>=2.68')
libm = cc.find_library('m', required: false)
libdl = cc.find_library('dl', required: false)
public_headers = include_directories('include')
source_root = include_directories('src', 'include')

# What is built to be installed, beside the program.
installed_targets = []

subdir('src')
mmusim = executable('mmusim', cli_sources, dependencies: [core, libdl], link_args: gcc_tuning,
  install: true)

subdir('data')
subdir('examples')
subdir('tests')
subdir('tools/bench/programs')
