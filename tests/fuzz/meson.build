# Each name is a libFuzzer target, fuzz_NAME.c, with its seeds and past findings in corpus/NAME.
# tools/fuzz builds and runs them. In any other build, a test replays the corpus.
fuzz_targets = [
  'csv',
  'import',
  'json',
  'trace',
  'yaml',
]

foreach name : fuzz_targets
  program = executable('fuzz_' + name, 'fuzz_' + name + '.c',
    get_option('fuzz') ? 'lines.c' : 'replay.c',
    dependencies: get_option('fuzz') ? core : shared_core,
    link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [],
    build_by_default: false,
  )
  if not get_option('fuzz')
    test('corpus_' + name, program,
      args: meson.current_source_dir() / 'corpus' / name,
      suite: 'corpus',
      env: test_environment,
    )
  endif
endforeach
