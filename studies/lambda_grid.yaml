# FAMCD, Appendix A: how the weights of its two losses affect accuracy on SVHN → MNIST.
trainer: uda
config:
  method: {name: famcd, generator_steps: 4}
  model: {name: famcd, width: 64}
  data: {source: svhn, target: mnist, image_size: 32}
  optim: {name: adam, lr: 2e-4}
  train: {epochs: 20, batch_size: 512}
grid:
  method.lambda_fa: {from: 0, to: 1, step: 0.25}
  method.lambda_h: {from: 0, to: 1, step: 0.25}
metric: {name: target_accuracy, mode: max}
report:
  - heatmap: {rows: method.lambda_fa, columns: method.lambda_h}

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
