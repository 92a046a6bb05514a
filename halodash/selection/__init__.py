"""Which stars are fitted, and the selection function that picks them."""
