"""What every page shares: `style.css`, which each page reads or serves for itself."""
