# FAMCD changes MCD's first step and its network at once. This undoes one change at a time.
trainer: uda
config:
  method: {name: famcd, lambda_fa: 0.25, lambda_h: 0.5}
  model: {name: famcd, width: 64}
  data: {source: svhn, target: mnist, image_size: 32}
  optim: {name: adam, lr: 2e-4}
  train: {epochs: 20, batch_size: 512, keep_predictions: true}
variants:
  full: {}
  no alignment loss: {method.lambda_fa: 0}
  no entropy loss: {method.lambda_h: 0}
  neither loss: {method.lambda_fa: 0, method.lambda_h: 0}
  # MCD's network for SVHN, which is the one that it has for three channels.
  MCD's network: {model.name: mcd, data.channels: 3}
  batch norm in every block: {model.block_norm: true}
baseline: full
metric: {name: target_accuracy, mode: max}
report:
  - table: {rows: variant}
  - tsne: {name: tsne_full, where: {variant: full}}
  - tsne: {name: tsne_neither_loss, where: {variant: neither loss}}
  - confusion: {where: {variant: neither loss}}

default_profile: {gpu: paper, cpu: demo}
profiles:
  paper:
    seeds: 5
  cpu:
    seeds: 3
    config:
      method.warmup_iterations: 300
      model: {width: 8, init: identity}
      data.image_size: 16
      optim: {lr: 2e-3, schedule: taper}
      train: {epochs: 2, batch_size: 64}
  demo:
    seeds: 2
    config:
      method.warmup_iterations: 60
      model: {width: 8, init: identity}
      data: {source: mnist5k, target: optdigits, image_size: 16}
      optim: {lr: 2e-3, schedule: taper}
      train: {epochs: 14, batch_size: 64}
