"""What moves a model towards production: promotion, the A/B test and the rollout, all recorded in MLflow."""
