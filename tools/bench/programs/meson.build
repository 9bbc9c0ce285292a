# The benchmark builds these when it needs them.
foreach name : ['engine', 'events']
  executable('bench_' + name, name + '.c', dependencies: core, build_by_default: false)
endforeach
