"""Small cited tables that ship with halodash."""
