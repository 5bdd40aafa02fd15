"""What every page shares: its token, guards, server, base template and look."""
