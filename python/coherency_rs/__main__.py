"""`python -m coherency_rs` is the `coherency` command."""

from coherency_rs.cli import main

if __name__ == "__main__":
    main()
