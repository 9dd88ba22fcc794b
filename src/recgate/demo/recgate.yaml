# A bank's next-best-product case. All the data is synthetic.
# Edit this file, then `recgate run`. Paths are relative to it.
name: next-best-product
seed: 0
memory: 500MB                     # beyond this, DuckDB spills to disk; more is a little faster

logs:                             # 12 months of clicks and purchases, a file a month
  path: logs/*.parquet
  columns: {user_id: customer_id, item_id: product, timestamp: occurred_at, event: action}
  relevance: {purchase: 3, click: 1}

checks:
  stale_log: {max: 1000000}       # hours; this log ends with 2024. Remove this for a live one

items:
  path: products.csv              # its provider column gives exposure by provider
  columns: {item_id: product}
  features: [category]
  static: true                    # the features do not change over the log, so models may see them

users:
  path: customers.parquet
  columns: {user_id: customer_id}
  features: [region, age_band]
  static: true

eligible: {path: eligible.parquet}  # who may be offered what; it binds every model

split:
  cutoff: 2024-11-01              # 10 months of history, 2 of test; for a live log, write test: 2 months
  target: last                    # each customer's last event in the test window
  negatives: 99                   # adds sampled_* metrics; with 42 products, this takes all that are left
  exclude_seen: [purchase]        # a product that was only clicked may be offered again

models:
  # In production: the best sellers of the customer's age band, as ready-made lists.
  rules: {kind: lists, path: rules.parquet, trained_until: 2024-10-31}
  popular: {kind: popularity}
  mf: {kind: als, iterations: 3}  # the default of 10 takes three times as long
  towers: {kind: two_tower}

metrics: [ndcg@5, recall@5, mrr@5, coverage@5, diversity@5, novelty@5]
slices: [region, age_band]

gate:
  champion: rules
  metric: ndcg@5
  min_lift: 2%                    # a smaller gain is not worth an A/B test
  guardrails:
    - {metric: coverage@5, min: 0.5}              # half the products are offered to someone
    - {metric: diversity@5, min: 0.6}             # at most 4 in 10 pairs in a list share a category
    - {metric: ndcg@5, by: region, max_drop: 5%}  # no region pays for the others' gain

ab:                               # the online test of the promoted models
  data: {path: outcomes/*.parquet, columns: {user_id: customer_id, arm: variant}}
  metrics:                        # rate, baseline and sd are rough figures for the plan
    ctr: {ratio: [clicks, impressions], baseline: 0.03, sd: 0.1}
    conversion: {ratio: [purchases, impressions]}
    revenue: {mean: fees, covariate: fees_before}
    opt_out: {mean: opted_out, better: lower, rate: 1%}
  primary: ctr
  guardrails: [{metric: opt_out, max_rise: 0.5pp}]
  lift: 5%                        # the smallest gain worth finding
  planned_days: 28
