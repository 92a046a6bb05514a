"""Reading, recognising and writing star catalogues."""
