# A search over MPFAN's settings, with the same budget for several partitions a class as for one.
# It chooses by test accuracy, so its best point is an oracle's.
trainer: uda
config:
  method: {name: mpfan, icl_stages: 0}
  model: {name: lenet, width: 20}
  data: {source: svhn, target: mnist}
  train: {iterations: 3000, batch_size: 128}
variants:
  several partitions: {method.partitions: hdbscan}
  one partition: {method.partitions: single}
search:
  space:
    method.mu: {low: 0.1, high: 4, log: true}
    method.margin: {low: 0.1, high: 2, log: true}
    method.adversarial_weight: {low: 0.01, high: 1, log: true}
    optim.lr: {low: 1e-3, high: 3e-2, log: true}
  start:
    - {method.mu: 0.8, method.margin: 0.5, method.adversarial_weight: 0.1, optim.lr: 1e-2}
  trials: 40
  sampler: tpe
metric: {name: target_accuracy, mode: max}

default_profile: {gpu: paper, cpu: demo}
profiles:
  paper:
    seeds: 3
  cpu:
    search: {trials: 16}
    config:
      train: {iterations: 1000, batch_size: 64}
  demo:
    search: {trials: 8, confirm: {top: 1}}
    config:
      method.discriminator_width: 100
      model.width: 8
      data: {source: mnist5k, target: optdigits}
      train: {iterations: 200, batch_size: 64}
