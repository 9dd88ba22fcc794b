"""The synthetic bank that `recgate demo` runs on."""
