core_dependencies += dependency('yaml-0.1')
core_sources += files(
  'advice.c',
  'axis.c',
  'change.c',
  'expectation.c',
  'experiment.c',
  'experiment_file.c',
  'file_ref.c',
  'layer.c',
  'node.c',
  'node_yaml.c',
  'plan.c',
  'plan_json.c',
  'policies.c',
  'result_file.c',
  'value.c',
  'workload.c',
)
