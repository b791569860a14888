"""Array operations that know nothing about trees, each with a form for every back end."""
