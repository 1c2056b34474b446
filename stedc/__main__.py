"""`python -m stedc`, for a checkout that is not installed."""

from stedc.cli import main

if __name__ == "__main__":
    main()
