"""SmallMLP: small neural networks, trained with torch and evaluated with NumPy."""
