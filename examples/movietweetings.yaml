# MovieTweetings 100K, by Simon Dooms: ratings from tweets. https://github.com/sidooms/MovieTweetings
# Put this file beside the data.
name: movietweetings

logs:
  path: ratings.dat
  delimiter: "::"
  header: [user_id, item_id, value, timestamp]

items:
  path: movies.dat
  delimiter: "::"
  header: [item_id, title, genres]
  features: [genres]
  static: true

split: {cutoff: 2013-08-01}
ties: first

models:
  popular: {kind: popularity}
  mf: {kind: als}
