# MovieLens, by GroupLens Research. Download ml-latest-small or ml-32m from
# https://grouplens.org/datasets/movielens/ under its own terms, and put this file in the unpacked folder.
name: movielens

logs:
  path: ratings.csv
  columns: {user_id: userId, item_id: movieId, value: rating}
  where: value >= 4   # count the films that a user liked

items:
  path: movies.csv
  columns: {item_id: movieId}
  features: [genres]
  static: true

models:
  popular: {kind: popularity}
  mf: {kind: als}
  neighbours: {kind: item_knn}
