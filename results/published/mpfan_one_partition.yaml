# MPFAN at the paper's size on SVHN → MNIST, with HDBSCAN's partitions and with one a class.
trainer: uda
config:
  method: {name: mpfan, icl_stages: 0}
  model.name: lenet
  data: {source: svhn, target: mnist}
variants:
  several partitions: {method.partitions: hdbscan}
  one partition: {method.partitions: single}
baseline: several partitions
seeds: 3
metric: {name: target_accuracy, mode: max}
