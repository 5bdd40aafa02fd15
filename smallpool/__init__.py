"""Small businesses learn together while every customer row stays at home."""
