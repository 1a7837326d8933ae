# MPFAN's two published settings, μ = 0.8 and m = 0.5, which its paper never varies. The second and
# third heatmaps show whether each one acts at all.
trainer: uda
config:
  method: {name: mpfan, icl_stages: 0}
  model: {name: lenet, width: 20}
  data: {source: svhn, target: mnist}
  train: {iterations: 3000, batch_size: 128}
grid:
  method.mu: [0.2, 0.8, 1.6, 3.2]
  method.margin: [0.25, 0.5, 1, 2]
metric: {name: target_accuracy, mode: max}
report:
  - heatmap: {rows: method.mu, columns: method.margin}
  - heatmap: {rows: method.mu, columns: method.margin, metric: kept_share, name: kept_share}
  - heatmap: {rows: method.mu, columns: method.margin, metric: margin_share, name: margin_share}

default_profile: {gpu: paper, cpu: demo}
profiles:
  paper:
    seeds: 5
  cpu:
    config:
      train: {iterations: 1000, batch_size: 64}
  demo:
    config:
      method.discriminator_width: 100
      model.width: 8
      data: {source: mnist5k, target: optdigits}
      train: {iterations: 200, batch_size: 64}
