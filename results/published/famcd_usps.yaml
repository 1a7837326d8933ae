# FAMCD between MNIST and USPS, at a size that takes up to an hour of one slow core a run.
trainer: uda
config:
  method: {name: famcd, warmup_iterations: 300}
  model: {name: famcd, width: 32, init: identity}
  data.image_size: 16
  optim: {lr: 1e-3, schedule: taper}
  train: {iterations: 2800, batch_size: 64}
grid:
  task:
    MNIST → USPS: {data.source: mnist, data.target: usps}
    USPS → MNIST: {data.source: usps, data.target: mnist}
metric: {name: target_accuracy, mode: max}
report:
  - table: {rows: task}
