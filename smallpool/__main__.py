"""`python -m smallpool` is the `smallpool` command."""

from smallpool.cli.main import main

if __name__ == "__main__":
    main()
