# MPFAN without one part at a time. Its paper never runs one partition a class, though several
# are its main claim. Every variant also reports its accuracy before ICL.
trainer: uda
config:
  method: {name: mpfan}
  model: {name: lenet, width: 20}
  data: {source: svhn, target: mnist}
  train: {iterations: 3000, batch_size: 128}
variants:
  full: {}
  no contrastive term: {method.contrastive_weight: 0}
  no pruning: {method.pruning: false}
  no ICL: {method.icl_stages: 0}
  one partition: {method.partitions: single}
  one partition, no ICL: {method.partitions: single, method.icl_stages: 0}
  no centroid alignment: {method.centroid_weight: 0, method.contrastive_weight: 0}
baseline: full
metric: {name: target_accuracy, mode: max}

default_profile: {gpu: paper, cpu: demo}
profiles:
  paper:
    seeds: 5
  cpu:
    seeds: 3
    config:
      train: {iterations: 1000, batch_size: 64}
  demo:
    seeds: 2
    config:
      method.discriminator_width: 100
      method.icl_length: 1.5  # a stage as long as in `cpu`, since its networks start from nothing
      model.width: 8
      data: {source: mnist5k, target: optdigits}
      train: {iterations: 200, batch_size: 64}
