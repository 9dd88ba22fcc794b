"""What travels between the stages: sparse matrices, ids, features, the history and lists."""
