# Do several partitions a class beat one where every class really has two styles? The source is
# MNIST and SVHN together. `source_partitions` shows how many HDBSCAN finds in the ten classes.
trainer: uda
config:
  method: {name: mpfan, icl_stages: 0}
  data: {source: mnist+svhn, target: usps}
variants:
  several partitions: {method.partitions: hdbscan}
  one partition: {method.partitions: single}
  several, on the features: {method.partitions: hdbscan, method.align_on: features}
  one, on the features: {method.partitions: single, method.align_on: features}
baseline: several partitions
metric: {name: target_accuracy, mode: max}
report:
  - table: {rows: variant}
  - table: {rows: variant, metric: source_partitions, name: source_partitions}

default_profile: {gpu: paper, cpu: cpu}
profiles:
  paper:
    seeds: 5
  cpu:
    seeds: 3
    config:
      train: {iterations: 1000, batch_size: 64}
