"""One SQL file a relation; `recgate.database.query` reads them."""
