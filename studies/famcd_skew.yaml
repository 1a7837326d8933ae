# FAMCD's entropy loss pushes towards equally many predictions of each class. Its authors suspect
# that this hurts when the target's classes are skewed. A skewed target has fewer images, so the
# length is in iterations: as many as lambda_grid's epochs have.
trainer: uda
config:
  method: {name: famcd}
  model: {name: famcd, width: 64}
  data: {source: svhn, target: mnist, image_size: 32}
  optim: {name: adam, lr: 2e-4}
  train: {iterations: 2340, batch_size: 512}
grid:
  data.target_imbalance: [1, 3, 10, 30]
  method.lambda_h: {from: 0, to: 1, step: 0.25}
metric: {name: target_accuracy, mode: max}
report:
  - line: {x: method.lambda_h, hue: data.target_imbalance}
  - heatmap: {rows: data.target_imbalance, columns: method.lambda_h}

default_profile: {gpu: paper, cpu: demo}
profiles:
  paper:
    seeds: 5
  cpu:
    config:
      method.warmup_iterations: 300
      model: {width: 8, init: identity}
      data.image_size: 16
      optim: {lr: 2e-3, schedule: taper}
      train: {iterations: 1874, batch_size: 64}
  demo:
    grid:
      data.target_imbalance: [1, 5, 30]
      method.lambda_h: [0, 0.5, 1]
    config:
      method.warmup_iterations: 60
      model: {width: 8, init: identity}
      data: {source: mnist5k, target: optdigits, image_size: 16}
      optim: {lr: 2e-3, schedule: taper}
      train: {iterations: 400, batch_size: 64}
