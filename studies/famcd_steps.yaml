# FAMCD: how often step 3, the generator's update, should be repeated on a batch.
trainer: uda
config:
  method: {name: famcd}
  model: {name: famcd, width: 64}
  data: {source: svhn, target: mnist, image_size: 32}
  optim: {name: adam, lr: 2e-4}
  train: {epochs: 20, batch_size: 512}
grid:
  method.generator_steps: [1, 2, 3, 4, 5, 6, 7, 8]
metric: {name: target_accuracy, mode: max}
report:
  - line: {x: method.generator_steps}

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
      train: {epochs: 2, batch_size: 64}
  demo:
    config:
      method.warmup_iterations: 60
      model: {width: 8, init: identity}
      data: {source: mnist5k, target: optdigits, image_size: 16}
      optim: {lr: 2e-3, schedule: taper}
      train: {epochs: 14, batch_size: 64}
