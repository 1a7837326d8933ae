# The control for lambda_grid: its network, optimiser and length, with no adaptation.
trainer: uda
config:
  method: {name: source_only}
  model: {name: famcd, width: 64}
  data: {source: svhn, target: mnist, image_size: 32}
  optim: {name: adam, lr: 2e-4}
  train: {epochs: 20, batch_size: 512}
metric: {name: target_accuracy, mode: max}
report: [curves]

default_profile: {gpu: paper, cpu: demo}
profiles:
  paper:
    seeds: 5
  cpu:
    seeds: 3
    config:
      model: {width: 8, init: identity}
      data.image_size: 16
      optim: {lr: 2e-3, schedule: taper}
      train: {epochs: 2, batch_size: 64}
  demo:
    seeds: 5
    config:
      model: {width: 8, init: identity}
      data: {source: mnist5k, target: optdigits, image_size: 16}
      optim: {lr: 2e-3, schedule: taper}
      train: {epochs: 14, batch_size: 64}
