# Ten seeds of the paper's cell, and of the cell that spreads most in the λ grid.
extends: ../../studies/lambda_grid.yaml
exclude:
  - {method.lambda_fa: [0, 0.5, 0.75]}
  - {method.lambda_fa: 0.25, method.lambda_h: [0, 0.25, 0.75, 1]}
  - {method.lambda_fa: 1, method.lambda_h: [0.25, 0.5, 0.75, 1]}
report:
  - table: {rows: method.lambda_fa, columns: method.lambda_h}
profiles:
  cpu:
    seeds: 10
