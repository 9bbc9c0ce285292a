# Each name is a cmocka program, unit/test_NAME.c.
unit_tests = [
  'tlb',
  'threads',
  'riscv',
  'memory',
  'engine',
  'features',
  'files',
  'frames',
  'funnel',
  'host_memory',
  'icache',
  'checker',
  'costs',
  'architectures',
  'csv',
  'decode',
  'defaults',
  'input',
  'background',
  'bursts',
  'properties',
  'range',
  'reclaim',
  'samples',
  'schedule',
  'trace',
  'vma_tree',
]

# Each name is a file of end-to-end tests of the binary, e2e/test_NAME.py.
e2e_tests = [
  'boot',
  'calibrate',
  'compat',
  'config',
  'counts',
  'studies',
  'docs',
  'estimate',
  'evidence',
  'histories',
  'install',
  'import',
  'layers',
  'limits',
  'list',
  'machine',
  'measure',
  'outputs',
  'plot',
  'policies',
  'policy_hooks',
  'policy_routes',
  'posted',
  'pressure',
  'race',
  'reach',
  'record',
  'regression',
  'replay',
  'results',
  'run',
  'slurm',
  'sources',
  'streams',
  'suite',
  'sweep',
  'unasked',
  'usage',
  'validate',
  'wrong_policies',
]

cmocka = dependency('cmocka', required: get_option('tests'))
python = find_program('python3', required: get_option('tests'))
if not cmocka.found() or not python.found()
  subdir_done()
endif

sanitizers = get_option('b_sanitize') == 'none' ? [] : '-fsanitize=' + get_option('b_sanitize')
test_environment = {
  'MMUSIM_CC': ' '.join(cc.cmd_array() + sanitizers),
  'MMUSIM': mmusim.full_path(),
  'MMUSIM_SOURCE': meson.project_source_root(),
  'PYTHONDONTWRITEBYTECODE': '1',
  # Lets the leak checker see through GLib's allocator.
  'G_SLICE': 'always-malloc',
}

# Optimised across files once for all the test programs, and not again for each.
shared_core = declare_dependency(
  link_with: shared_library('mmusim-tested', link_whole: core_library,
    dependencies: core_dependencies,
    build_by_default: false,
  ),
  include_directories: source_root,
  dependencies: core_dependencies,
)

foreach name : unit_tests
  program = executable('test_' + name, 'unit' / 'test_' + name + '.c',
    dependencies: [shared_core, cmocka],
    objects: name == 'decode' ? guest_sources.extract_objects('plugin/decode.c') : [],
    build_by_default: false,
  )
  test(name, program, suite: 'unit', env: test_environment, timeout: 300)
endforeach

foreach name : e2e_tests
  test(name, python,
    args: ['-m', 'unittest', '--verbose', 'test_' + name],
    workdir: meson.current_source_dir() / 'e2e',
    suite: 'e2e',
    depends: [mmusim, installed_targets, example_policies, guest_sources],
    env: test_environment,
    timeout: 300,
  )
endforeach

subdir('fuzz')
