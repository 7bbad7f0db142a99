"""How faithful synthetic rows are."""
