"""How plans and results are shown, where several commands show them."""
